// Ops that MLIR 20 was the last to have.
// abs(n) and max(a, s) + a, with n cast to f32
func.func @elemwise(%n: tensor<4xi32>, %a: tensor<4xf32>, %s: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %x = linalg.elemwise_unary {fun = #linalg.unary_fn<abs>} ins(%n : tensor<4xi32>)
      outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.elemwise_binary {fun = #linalg.binary_fn<max_signed>} ins(%a, %s : tensor<4xf32>, f32)
      outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %z = linalg.elemwise_binary ins(%y, %a : tensor<4xf32>, tensor<4xf32>)
      outs(%a : tensor<4xf32>) -> tensor<4xf32>
  return %x, %z : tensor<4xf32>, tensor<4xf32>
}

// a in rows of 4, padded with -1; a again; and a[1]
func.func @relayout(%a: tensor<6xf32>) -> (tensor<2x4xf32>, tensor<6xf32>, f32) {
  %c1 = arith.constant 1 : index
  %pad = arith.constant -1.0 : f32
  %rows = tensor.empty() : tensor<2x4xf32>
  %line = tensor.empty() : tensor<6xf32>
  %packed = tensor.pack %a padding_value(%pad : f32) inner_dims_pos = [0] inner_tiles = [4]
      into %rows : tensor<6xf32> -> tensor<2x4xf32>
  %unpacked = tensor.unpack %packed outer_dims_perm = [0] inner_dims_pos = [0] inner_tiles = [4]
      into %line : tensor<2x4xf32> -> tensor<6xf32>
  %buffer = bufferization.to_memref %a read_only : tensor<6xf32> to memref<6xf32>
  %x = memref.load %buffer[%c1] : memref<6xf32>
  return %packed, %unpacked, %x : tensor<2x4xf32>, tensor<6xf32>, f32
}
