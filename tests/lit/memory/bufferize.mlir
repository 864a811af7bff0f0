// RUN: rt dump %s --pipeline rt-bufferize --after rt-bufferize | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=memref.alloc --implicit-check-not=memref.dealloc

// CHECK-LABEL: func @row_in_place
// CHECK:         %[[ROW:.*]] = memref.subview %arg0[3, 0]
// CHECK-NEXT:    linalg.exp ins(%arg1 : {{.*}}) outs(%[[ROW]] : memref<8xf32, strided<[1], offset: 24>>)
// CHECK-NEXT:    return %arg0
func.func @row_in_place(%t: tensor<4x8xf32> {bufferization.writable = true}, %x: tensor<8xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %row = linalg.exp ins(%x : tensor<8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
  %r = tensor.insert_slice %row into %t[3, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// CHECK-LABEL: func @into_target
// CHECK-NEXT:    linalg.exp ins(%arg0 : {{.*}}) outs(%arg1 :
func.func @into_target(%x: tensor<8xf32>, %out: memref<8xf32>) {
  %e = tensor.empty() : tensor<8xf32>
  %y = linalg.exp ins(%x : tensor<8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
  bufferization.materialize_in_destination %y in restrict writable %out : (tensor<8xf32>, memref<8xf32>) -> ()
  return
}

// The engine copies such results.
// CHECK-LABEL: func @argument_twice
// CHECK-NEXT:    return %arg0, %arg0
func.func @argument_twice(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  return %x, %x : tensor<8xf32>, tensor<8xf32>
}
