// Short loops, and innermost ones that walk a buffer, have no poll.
// RUN: rt dump %s --pipeline rt-lower --after rt-lower \
// RUN:   | FileCheck %s --implicit-check-not 'call @__rt_poll' --implicit-check-not rt.spend

// CHECK-LABEL: llvm.func internal @mlir.short(%{{.*}}: f32) -> f32
func.func @short(%x: f32) -> f32 {
  %r = affine.for %i = 0 to 30 iter_args(%a = %x) -> f32 {
    %s = affine.for %j = 0 to 100 iter_args(%b = %a) -> f32 {
      %c = arith.mulf %b, %x : f32
      affine.yield %c : f32
    }
    affine.yield %s : f32
  }
  return %r : f32
}

// CHECK-LABEL: llvm.func internal @mlir.row(
func.func @row(%v: memref<?xf32>, %x: f32) {
  linalg.fill ins(%x : f32) outs(%v : memref<?xf32>)
  return
}

// One poll pays for a whole row.
// CHECK-LABEL: llvm.func internal @mlir.rows(
// CHECK: llvm.intr.umin
// CHECK: llvm.call @__rt_poll
func.func @rows(%v: memref<?x?xf32>, %x: f32) {
  linalg.fill ins(%x : f32) outs(%v : memref<?x?xf32>)
  return
}

// CHECK-LABEL: llvm.func internal @mlir.unbounded(
// CHECK: llvm.intr.sadd.sat
// CHECK: llvm.call @__rt_poll
func.func @unbounded(%n: index, %x: f32) -> f32 {
  %r = affine.for %i = 0 to %n iter_args(%a = %x) -> f32 {
    %b = arith.mulf %a, %x : f32
    affine.yield %b : f32
  }
  return %r : f32
}
