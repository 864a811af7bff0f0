// Each rank has some columns of A and the same rows of B, and gets some rows of C + A B.
shard.grid @ranks(shape = ?)

func.func @matmul(%a: tensor<37x?xf32>, %b: tensor<?x19xf32>, %c: tensor<37x19xf32>) -> tensor<37x19xf32> {
  %rows = shard.sharding @ranks split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @ranks split_axes = [[], [0]] : !shard.sharding
  %a_part = shard.shard %a to %columns : tensor<37x?xf32>
  %b_part = shard.shard %b to %rows : tensor<?x19xf32>
  %sum = linalg.matmul ins(%a_part, %b_part : tensor<37x?xf32>, tensor<?x19xf32>)
                       outs(%c : tensor<37x19xf32>) -> tensor<37x19xf32>
  %part = shard.shard %sum to %rows annotate_for_users : tensor<37x19xf32>
  return %part : tensor<37x19xf32>
}
