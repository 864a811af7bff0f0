// RUN: rt dump %s --after llvm --target cpu:x86-64-v3 --pipeline cse | FileCheck %s
// LLVM vectorizes a user's scalar loop, and leaves the same loop alone in a kernel.

// CHECK-LABEL: define {{.*}}@mlir.kernel(
// CHECK-NOT:   x float>
// CHECK:       fmul float
// CHECK-NOT:   fmul
// CHECK:       {{^}}}
func.func private @kernel(%m: memref<1024xf32> {rt.written}) attributes {rt.kernel} {
  affine.for %i = 0 to 1024 {
    %x = affine.load %m[%i] : memref<1024xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %m[%i] : memref<1024xf32>
  }
  return
}

// RUN: rt dump %s --after llvm --target cpu:x86-64-v3 --pipeline cse | FileCheck %s --check-prefix USER
// USER: fadd <8 x float>
func.func @f(%m: memref<1024xf32>) {
  call @kernel(%m) : (memref<1024xf32>) -> ()
  affine.for %i = 0 to 1024 {
    %x = affine.load %m[%i] : memref<1024xf32>
    %y = arith.addf %x, %x : f32
    affine.store %y, %m[%i] : memref<1024xf32>
  }
  return
}
