// RUN: rt dump %s --after llvm | FileCheck %s

// The loop stays in the first buffer by its bounds, so only the second can be too short. The copy of
// the loop that runs when it is not has no check, and vectorizes.
// CHECK-NOT: dimension 1
// CHECK:     index %d is out of bounds for dimension 0
// CHECK-NOT: out of bounds
// CHECK-NOT: division by zero
// CHECK:     fmul <{{[0-9]+}} x float>
func.func @square(%in: memref<?x2xf32>, %out: memref<?xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %n = memref.dim %in, %zero : memref<?x2xf32>
  %column = arith.remui %n, %two : index
  scf.for %i = %zero to %n step %one {
    %x = memref.load %in[%i, %column] : memref<?x2xf32>
    %y = arith.mulf %x, %x : f32
    memref.store %y, %out[%i] : memref<?xf32>
  }
  return
}
