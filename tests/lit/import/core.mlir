// RUN: rt dump %s --after rt-import | FileCheck %s

// CHECK-LABEL: func @softmax
// CHECK:         arith.maximumf
// CHECK:         math.exp
// CHECK-NOT:     math.exp
// CHECK:         arith.addf
// CHECK-NOT:     math.exp
// CHECK:         arith.divf
func.func @softmax(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// A splat that an op starts from is filled; a small one that it reads stays a constant.
// CHECK-LABEL: func @splats
// CHECK:         %[[ONES:.*]] = arith.constant dense<1.0{{.*}}> : tensor<8x8xf32>
// CHECK:         %[[START:.*]] = linalg.fill
// CHECK-NEXT:    linalg.matmul ins(%{{.*}}, %[[ONES]] : {{.*}}) outs(%[[START]] :
func.func @splats(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %ones = arith.constant dense<1.0> : tensor<8x8xf32>
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %y = linalg.matmul ins(%x, %ones : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
