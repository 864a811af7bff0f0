
// Only torch-mlir has these.
func.func @tm_tensor(%x: tensor<4xf32>, %at: tensor<4x1xi32>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xi32>, tensor<1x2x2xf32>) {
  %start = arith.constant dense<10.0> : tensor<f32>
  %worst = arith.constant dense<-99.0> : tensor<2xf32>
  %nowhere = arith.constant dense<99> : tensor<2xi32>
  %scan:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<4xf32>)
      outs(%x, %start : tensor<4xf32>, tensor<f32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<4xf32>, tensor<f32>
  %scatter = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%x, %at : tensor<4xf32>, tensor<4x1xi32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<4xf32>
  %sort = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<4xf32>
  %top:2 = tm_tensor.topk dimension(0) ins(%x : tensor<4xf32>)
      outs(%worst, %nowhere : tensor<2xf32>, tensor<2xi32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.cmpf ogt, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<2xf32>, tensor<2xi32>
  %q = tensor.expand_shape %x [[0, 1, 2]] output_shape [1, 2, 2] : tensor<4xf32> into tensor<1x2x2xf32>
  %attention = tm_tensor.attention {scale = 0.0 : f64}
      ins(%q, %q, %q : tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>)
      outs(%q : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  return %scan#0, %scatter, %sort, %top#1, %attention
      : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xi32>, tensor<1x2x2xf32>
}
