// Rows of A and of the result are spread over the ranks, and so are the rows of B, which each rank
// then needs whole. The total is reduced over the ranks.
shard.grid @ranks(shape = ?)

func.func @main(%a: tensor<7x5xi32>, %b: tensor<5x3xi32>) -> (tensor<7x3xi32>, tensor<i32>) {
  %rows = shard.sharding @ranks split_axes = [[0]] : !shard.sharding
  %a_part = shard.shard %a to %rows : tensor<7x5xi32>
  %b_part = shard.shard %b to %rows : tensor<5x3xi32>
  %zeros = arith.constant dense<0> : tensor<7x3xi32>
  %product = linalg.matmul ins(%a_part, %b_part : tensor<7x5xi32>, tensor<5x3xi32>)
                           outs(%zeros : tensor<7x3xi32>) -> tensor<7x3xi32>
  %part = shard.shard %product to %rows : tensor<7x3xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %total = linalg.reduce { arith.addi } ins(%part : tensor<7x3xi32>) outs(%zero : tensor<i32>)
           dimensions = [0, 1]
  return %part, %total : tensor<7x3xi32>, tensor<i32>
}
