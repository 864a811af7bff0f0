// The kernels of sparse.py, as a user would write them.
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
!sparse = tensor<?x?xf32, #csr>
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>
#entry = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @spmv(%a: !sparse, %x: !vector) -> !vector {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : !sparse
  %empty = tensor.empty(%rows) : !vector
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !vector) -> !vector
  %y = linalg.matvec ins(%a, %x : !sparse, !vector) outs(%zeros : !vector) -> !vector
  return %y : !vector
}

func.func @spmm(%a: !sparse, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : !sparse
  %columns = tensor.dim %b, %c1 : !matrix
  %empty = tensor.empty(%rows, %columns) : !matrix
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %c = linalg.matmul ins(%a, %b : !sparse, !matrix) outs(%zeros : !matrix) -> !matrix
  return %c : !matrix
}

func.func @sddmm(%s: !sparse, %q: !matrix, %k: !matrix) -> !sparse {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %s, %c0 : !sparse
  %columns = tensor.dim %s, %c1 : !sparse
  %empty = tensor.empty(%rows, %columns) : !sparse
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j, d) -> (i, j)>, affine_map<(i, j, d) -> (i, d)>,
                       affine_map<(i, j, d) -> (j, d)>, affine_map<(i, j, d) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%s, %q, %k : !sparse, !matrix, !matrix) outs(%empty : !sparse) {
  ^bb0(%scale: f32, %x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %term = arith.mulf %scale, %product : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !sparse
  return %r : !sparse
}

func.func @softmax(%a: !sparse) -> !sparse {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %rows = tensor.dim %a, %c0 : !sparse
  %columns = tensor.dim %a, %c1 : !sparse
  %by_row = tensor.empty(%rows) : !vector
  %empty = tensor.empty(%rows, %columns) : !sparse
  %start = linalg.fill ins(%lowest : f32) outs(%by_row : !vector) -> !vector
  %peaks = linalg.generic {indexing_maps = [#entry, #row], iterator_types = ["parallel", "reduction"]}
      ins(%a : !sparse) outs(%start : !vector) {
  ^bb0(%x: f32, %peak: f32):
    %next = sparse_tensor.reduce %x, %peak, %lowest : f32 {
    ^bb0(%u: f32, %v: f32):
      %larger = arith.maximumf %u, %v : f32
      sparse_tensor.yield %larger : f32
    }
    linalg.yield %next : f32
  } -> !vector
  %powers = linalg.generic {indexing_maps = [#entry, #row, #entry], iterator_types = ["parallel", "parallel"]}
      ins(%a, %peaks : !sparse, !vector) outs(%empty : !sparse) {
  ^bb0(%x: f32, %peak: f32, %unused: f32):
    %power = sparse_tensor.unary %x : f32 to f32
      present = {
      ^bb0(%u: f32):
        %shifted = arith.subf %u, %peak : f32
        %e = math.exp %shifted : f32
        sparse_tensor.yield %e : f32
      }
      absent = {}
    linalg.yield %power : f32
  } -> !sparse
  %zeros = linalg.fill ins(%zero : f32) outs(%by_row : !vector) -> !vector
  %totals = linalg.reduce {arith.addf} ins(%powers : !sparse) outs(%zeros : !vector) dimensions = [1]
  %shares = linalg.generic {indexing_maps = [#entry, #row, #entry], iterator_types = ["parallel", "parallel"]}
      ins(%powers, %totals : !sparse, !vector) outs(%empty : !sparse) {
  ^bb0(%power: f32, %total: f32, %unused: f32):
    %share = arith.divf %power, %total : f32
    linalg.yield %share : f32
  } -> !sparse
  return %shares : !sparse
}

func.func @add(%a: !sparse, %b: !sparse) -> !sparse {
  %sum = arith.addf %a, %b : !sparse
  return %sum : !sparse
}

func.func @spgemm(%a: !sparse, %b: !sparse) -> !sparse {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %a, %c0 : !sparse
  %columns = tensor.dim %b, %c1 : !sparse
  %empty = tensor.empty(%rows, %columns) : !sparse
  %c = linalg.matmul ins(%a, %b : !sparse, !sparse) outs(%empty : !sparse) -> !sparse
  return %c : !sparse
}
