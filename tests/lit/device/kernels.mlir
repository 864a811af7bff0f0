// A kernel takes only addresses and words, records its failed checks, and still reaches barriers.
// RUN: rt dump %s --target rocm:gfx942 --after rt-flatten-kernels | FileCheck %s
// RUN: rt dump %s --target rocm:gfx942 --after asm | FileCheck %s --check-prefix ASM

// CHECK: rt.fault_messages = ["{{.*}}kernels.mlir:{{.*}} is out of bounds
// CHECK: func.func private @rt.launch({{.*}}memref<?x4xf32> {rt.written}
// CHECK: rt.launch 0
// CHECK: gpu.func @k0_f(%{{.*}}: i32, %{{.*}}: !llvm.ptr<1>, %{{.*}}: i64, %{{.*}}: !llvm.ptr<1>) kernel
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>
// CHECK-NOT: rt.check
// CHECK: memref.store {{.*}} : memref<?x4xf32>
// CHECK-NEXT: }
// CHECK-NEXT: gpu.barrier
// CHECK: llvm.cmpxchg

// ASM: k0_f:
// ASM: global_atomic_cmpswap
func.func @f(%y: memref<?x4xf32>, %flag: i1) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %x = arith.uitofp %flag : i1 to f32
    memref.store %x, %y[%tx, %c1] : memref<?x4xf32>
    gpu.barrier
    gpu.terminator
  }
  return
}
