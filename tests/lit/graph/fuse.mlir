// RUN: rt dump %s --after rt-graph | FileCheck %s

// CHECK-DAG: memref.global {{.*}} dense<[5.000000e-01, 2.500000e-01]>

// CHECK-LABEL: func @chain
// CHECK:       linalg.generic
// CHECK:         math.exp
// CHECK-NEXT:    arith.addf
// CHECK-NOT:   linalg.generic
func.func @chain(%x: tensor<1x9x7xf32>) -> tensor<1x9x7xf32> {
  %e = tensor.empty() : tensor<1x9x7xf32>
  %a = linalg.exp ins(%x : tensor<1x9x7xf32>) outs(%e : tensor<1x9x7xf32>) -> tensor<1x9x7xf32>
  %b = linalg.add ins(%a, %x : tensor<1x9x7xf32>, tensor<1x9x7xf32>) outs(%a : tensor<1x9x7xf32>) -> tensor<1x9x7xf32>
  return %b : tensor<1x9x7xf32>
}

// A transpose becomes an indexing map. Arithmetic that the matmul would repeat stays outside it.
// CHECK-LABEL: func @operands
// CHECK-SAME:  %[[W:[a-z0-9]+]]: memref<5x7xf32>
// CHECK:       math.exp
// CHECK:       linalg.generic {{.*}} "reduction"]} ins(%{{.*}}, %[[W]] :
// CHECK-NOT:   math.exp
func.func @operands(%x: tensor<9x7xf32>, %w: tensor<5x7xf32>, %c: tensor<9x5xf32>) -> tensor<9x5xf32> {
  %e = tensor.empty() : tensor<7x5xf32>
  %t = linalg.transpose ins(%w : tensor<5x7xf32>) outs(%e : tensor<7x5xf32>) permutation = [1, 0]
  %a = linalg.exp ins(%x : tensor<9x7xf32>) outs(%x : tensor<9x7xf32>) -> tensor<9x7xf32>
  %y = linalg.matmul ins(%a, %t : tensor<9x7xf32>, tensor<7x5xf32>) outs(%c : tensor<9x5xf32>) -> tensor<9x5xf32>
  return %y : tensor<9x5xf32>
}

// CHECK-LABEL: func @constants
// CHECK-NOT:   linalg.generic
func.func @constants() -> tensor<2xf32> {
  %v = arith.constant dense<[4.0, 16.0]> : tensor<2xf32>
  %r = linalg.rsqrt ins(%v : tensor<2xf32>) outs(%v : tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// So it does where the consumer has more loops than the transpose, and windows.
// CHECK-LABEL: func @filters
// CHECK-SAME:  %[[W:[a-z0-9]+]]: memref<6x4x3x2xf32>
// CHECK:       linalg.generic {{.*}} "reduction"]} ins(%{{.*}}, %[[W]] :
func.func @filters(%x: tensor<1x9x8x4xf32>, %w: tensor<6x4x3x2xf32>) -> tensor<1x7x7x6xf32> {
  %e = tensor.empty() : tensor<3x2x4x6xf32>
  %t = linalg.transpose ins(%w : tensor<6x4x3x2xf32>) outs(%e : tensor<3x2x4x6xf32>) permutation = [2, 3, 1, 0]
  %zeros = arith.constant dense<0.0> : tensor<1x7x7x6xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %t : tensor<1x9x8x4xf32>, tensor<3x2x4x6xf32>)
      outs(%zeros : tensor<1x7x7x6xf32>) -> tensor<1x7x7x6xf32>
  return %y : tensor<1x7x7x6xf32>
}
