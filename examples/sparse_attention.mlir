// softmax(Q K^T) V over the stored entries of a mask. Each rank has some rows of every argument.
// The mask stays where it is, so the ranks exchange the keys and the values.
#Csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!Sparse = tensor<?x?xf32, #Csr>
!Dense = tensor<?x?xf32>
!Column = tensor<?xf32>
#entry = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

shard.grid @ranks(shape = ?)

func.func @attention(%mask: !Sparse, %queries: !Dense, %keys: !Dense, %values: !Dense) -> !Dense {
  %rows = shard.sharding @ranks split_axes = [[0]] : !shard.sharding
  %m = shard.shard %mask to %rows : !Sparse
  %q = shard.shard %queries to %rows : !Dense
  %k = shard.shard %keys to %rows : !Dense
  %v = shard.shard %values to %rows : !Dense

  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %minus_infinity = arith.constant 0xFF800000 : f32
  %height = tensor.dim %m, %c0 : !Sparse
  %width = tensor.dim %m, %c1 : !Sparse
  %depth = tensor.dim %v, %c1 : !Dense

  // SDDMM: each entry of the mask scales the product of its query and its key.
  %no_scores = tensor.empty(%height, %width) : !Sparse
  %scores = linalg.generic {
      indexing_maps = [affine_map<(i, j, d) -> (i, j)>, affine_map<(i, j, d) -> (i, d)>,
                       affine_map<(i, j, d) -> (j, d)>, affine_map<(i, j, d) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%m, %q, %k : !Sparse, !Dense, !Dense) outs(%no_scores : !Sparse) {
  ^bb0(%scale: f32, %query: f32, %key: f32, %so_far: f32):
    %product = arith.mulf %query, %key : f32
    %term = arith.mulf %scale, %product : f32
    %sum = arith.addf %so_far, %term : f32
    linalg.yield %sum : f32
  } -> !Sparse

  // Softmax over each row's entries.
  %column = tensor.empty(%height) : !Column
  %lowest = linalg.fill ins(%minus_infinity : f32) outs(%column : !Column) -> !Column
  %peaks = linalg.generic {indexing_maps = [#entry, #row], iterator_types = ["parallel", "reduction"]}
      ins(%scores : !Sparse) outs(%lowest : !Column) {
  ^bb0(%score: f32, %so_far: f32):
    %peak = sparse_tensor.reduce %score, %so_far, %minus_infinity : f32 {
    ^bb0(%a: f32, %b: f32):
      %larger = arith.maximumf %a, %b : f32
      sparse_tensor.yield %larger : f32
    }
    linalg.yield %peak : f32
  } -> !Column
  %no_powers = tensor.empty(%height, %width) : !Sparse
  %powers = linalg.generic {indexing_maps = [#entry, #row, #entry], iterator_types = ["parallel", "parallel"]}
      ins(%scores, %peaks : !Sparse, !Column) outs(%no_powers : !Sparse) {
  ^bb0(%score: f32, %peak: f32, %unused: f32):
    %power = sparse_tensor.binary %score, %peak : f32, f32 to f32
      overlap = {
      ^bb0(%a: f32, %b: f32):
        %shifted = arith.subf %a, %b : f32
        %exponential = math.exp %shifted : f32
        sparse_tensor.yield %exponential : f32
      }
      left = {}
      right = {}
    linalg.yield %power : f32
  } -> !Sparse
  %zeros = linalg.fill ins(%zero : f32) outs(%column : !Column) -> !Column
  %totals = linalg.generic {indexing_maps = [#entry, #row], iterator_types = ["parallel", "reduction"]}
      ins(%powers : !Sparse) outs(%zeros : !Column) {
  ^bb0(%power: f32, %so_far: f32):
    %sum = arith.addf %power, %so_far : f32
    linalg.yield %sum : f32
  } -> !Column

  // SpMM, and the softmax's division. A row with no entries gives zeros.
  %room = tensor.empty(%height, %depth) : !Dense
  %nothing = linalg.fill ins(%zero : f32) outs(%room : !Dense) -> !Dense
  %mixed = linalg.matmul ins(%powers, %v : !Sparse, !Dense) outs(%nothing : !Dense) -> !Dense
  %result = linalg.generic {indexing_maps = [#entry, #row, #entry], iterator_types = ["parallel", "parallel"]}
      ins(%mixed, %totals : !Dense, !Column) outs(%room : !Dense) {
  ^bb0(%sum: f32, %total: f32, %unused: f32):
    %is_empty = arith.cmpf oeq, %total, %zero : f32
    %mean = arith.divf %sum, %total : f32
    %chosen = arith.select %is_empty, %zero, %mean : f32
    linalg.yield %chosen : f32
  } -> !Dense
  %part = shard.shard %result to %rows : !Dense
  return %part : !Dense
}
