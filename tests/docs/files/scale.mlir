func.func @scale(%x: tensor<3xf32>, %by: f32) -> tensor<3xf32> {
  %splat = tensor.splat %by : tensor<3xf32>
  %y = arith.mulf %x, %splat : tensor<3xf32>
  return %y : tensor<3xf32>
}
