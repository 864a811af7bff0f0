// RUN: rt dump %s --after llvm --target cpu:x86-64-v3 | FileCheck %s --check-prefix=FMA --implicit-check-not=@exp
// RUN: rt dump %s --after llvm --target cpu:x86-64-v2 | FileCheck %s --check-prefix=PLAIN --implicit-check-not=llvm.fma
// RUN: rt dump %s --after llvm --pipeline reference | FileCheck %s --check-prefix=REFERENCE

// FMA-COUNT-8: call <8 x float> @llvm.fma
// FMA-NOT:     call <8 x float>
// PLAIN:       fmul <8 x float>
// REFERENCE:   call double @{{.*}}exp(
func.func @f(%m: memref<8xf32>) {
  %zero = arith.constant 0 : index
  %x = vector.load %m[%zero] : memref<8xf32>, vector<8xf32>
  %y = math.exp %x : vector<8xf32>
  vector.store %y, %m[%zero] : memref<8xf32>, vector<8xf32>
  return
}
