// softmax(weights @ features + bias). The weights become part of the .rtm file.
func.func @predict(%features: tensor<4xf32>) -> tensor<3xf32> {
  %weights = arith.constant dense<[[0.5, -0.25, 0.0, 0.25],
                                   [-0.5, 0.75, 0.25, -0.25],
                                   [0.25, 0.0, -0.5, 0.5]]> : tensor<3x4xf32>
  %bias = arith.constant dense<[0.0, 0.5, -1.0]> : tensor<3xf32>
  %logits = linalg.matvec ins(%weights, %features : tensor<3x4xf32>, tensor<4xf32>)
                          outs(%bias : tensor<3xf32>) -> tensor<3xf32>
  %empty = tensor.empty() : tensor<3xf32>
  %shares = linalg.softmax dimension(0) ins(%logits : tensor<3xf32>)
                                        outs(%empty : tensor<3xf32>) -> tensor<3xf32>
  return %shares : tensor<3xf32>
}
