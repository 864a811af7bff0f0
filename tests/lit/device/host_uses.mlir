// The host asks for a buffer only before it touches one that may be on the device.
// RUN: rt dump %s --target rocm:gfx942 --after rt-sync-host-uses | FileCheck %s

// CHECK-LABEL: func.func private @mlir.only_kernels
// CHECK-NOT: rt.use_on_host
// CHECK: memref.alloc() {{.*}}rt.on_device
// CHECK-NOT: rt.use_on_host
// CHECK: return
func.func @only_kernels(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%a : tensor<8x8xf32>) -> tensor<8x8xf32>
  %c = linalg.matmul ins(%b, %b : tensor<8x8xf32>, tensor<8x8xf32>) outs(%a : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %c : tensor<8x8xf32>
}

// CHECK-LABEL: func.func private @mlir.reads_in_a_loop
// CHECK: call @mlir.rt.map
// CHECK: rt.use_on_host %{{[0-9]+}}, %{{[0-9]+}} :
// CHECK-NEXT: scf.for
// CHECK-NOT: rt.use_on_host
// CHECK: return
func.func @reads_in_a_loop(%b: memref<64xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  linalg.fill ins(%x : f32) outs(%b : memref<64xf32>)
  %sum = scf.for %i = %c0 to %c64 step %c1 iter_args(%total = %x) -> f32 {
    %v = memref.load %b[%i] : memref<64xf32>
    %next = arith.addf %total, %v : f32
    scf.yield %next : f32
  }
  return %sum : f32
}
