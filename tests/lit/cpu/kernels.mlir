// RUN: rt dump %s --after rt-cpu --target cpu:x86-64-v3 | FileCheck %s -DLANES=8
// RUN: rt dump %s --after rt-cpu --target cpu:x86-64-v4 | FileCheck %s -DLANES=16

// The fill, the matmul and the tanh are one kernel, with the weights packed and no temporary. The
// second layer uses the same kernel.
// CHECK-LABEL: func @layers
// CHECK-NEXT:  memref.alloc
// CHECK-NEXT:  memref.get_global @{{.*}}.packed
// CHECK-NEXT:  call @[[LAYER:rt.contraction]](
// CHECK-NEXT:  memref.alloc
// CHECK-NEXT:  memref.get_global @{{.*}}.packed
// CHECK-NEXT:  call @[[LAYER]](
// CHECK-NEXT:  return
!t = tensor<50x4xf32>
func.func @layers(%x: !t) -> !t {
  %w = arith.constant dense<[[1., 2., 3., 4.], [5., 6., 7., 8.], [9., 1., 2., 3.], [4., 5., 6., 7.]]> : tensor<4x4xf32>
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : !t
  %z = linalg.fill ins(%zero : f32) outs(%e : !t) -> !t
  %a = linalg.matmul ins(%x, %w : !t, tensor<4x4xf32>) outs(%z : !t) -> !t
  %b = linalg.tanh ins(%a : !t) outs(%e : !t) -> !t
  %c = linalg.matmul ins(%b, %w : !t, tensor<4x4xf32>) outs(%z : !t) -> !t
  %d = linalg.tanh ins(%c : !t) outs(%e : !t) -> !t
  return %d : !t
}

// CHECK-LABEL: func @softmax
// CHECK-NEXT:  memref.alloc
// CHECK-NEXT:  call @rt.rows(
// CHECK-NEXT:  return
!rows = tensor<999x70xf32>
func.func @softmax(%x: !rows) -> !rows {
  %e = tensor.empty() : !rows
  %y = linalg.softmax dimension(1) ins(%x : !rows) outs(%e : !rows) -> !rows
  return %y : !rows
}

// Two memref arguments may be the same memory.
// CHECK-LABEL: func @aliased
// CHECK:       scf.if
// CHECK-NEXT:    call @rt.map(
// CHECK-NEXT:  else
// CHECK-NEXT:    linalg.generic
func.func @aliased(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.exp ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}

// CHECK-LABEL: func private @rt.contraction
// CHECK:       math.fma {{.*}} : vector<[[LANES]]xf32>
// CHECK-LABEL: func private @rt.rows
// CHECK:       scf.parallel
// CHECK:         math.exp {{.*}} : vector<[[LANES]]xf32>
// CHECK-NOT:     vector.from_elements
// CHECK:         arith.divf
