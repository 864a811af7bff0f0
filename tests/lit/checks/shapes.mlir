// RUN: rt dump %s --after rt-checks | FileCheck %s

// CHECK-LABEL: func.func @static_shapes
// CHECK-SAME:    {bufferization.writable = false}
// CHECK-SAME:    {bufferization.writable = true}
// CHECK-NEXT:    tensor.extract_slice
// CHECK-NEXT:    linalg.conv_1d
// CHECK-NEXT:    return
func.func @static_shapes(%x: tensor<9xf32>, %y: tensor<7xf32> {bufferization.writable = true})
    -> tensor<7xf32> {
  %taps = tensor.extract_slice %x[1] [3] [2] : tensor<9xf32> to tensor<3xf32>
  %r = linalg.conv_1d ins(%x, %taps : tensor<9xf32>, tensor<3xf32>) outs(%y : tensor<7xf32>) -> tensor<7xf32>
  return %r : tensor<7xf32>
}

// One check covers the chain, and nothing but its consumer uses an intermediate tensor.
// CHECK-LABEL: func.func @chain
// CHECK:         rt.check {{.*}}arith.addf: size mismatch
// CHECK-NEXT:    arith.addf
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    linalg.add
// CHECK-NEXT:    return
func.func @chain(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %sum = arith.addf %a, %b : tensor<?xf32>
  %product = arith.mulf %sum, %b : tensor<?xf32>
  %r = linalg.add ins(%product, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: func.func @tiled_by_the_user
// CHECK-NOT:     rt.check
// CHECK:         return
func.func @tiled_by_the_user(%a: tensor<?xf32>) -> tensor<?xf32> {
  %zero = arith.constant 0 : index
  %four = arith.constant 4 : index
  %n = tensor.dim %a, %zero : tensor<?xf32>
  %r = scf.for %i = %zero to %n step %four iter_args(%t = %a) -> tensor<?xf32> {
    %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
    %tile = tensor.extract_slice %t[%i] [%size] [1] : tensor<?xf32> to tensor<?xf32>
    %negated = arith.negf %tile : tensor<?xf32>
    %next = tensor.insert_slice %negated into %t[%i] [%size] [1] : tensor<?xf32> into tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
