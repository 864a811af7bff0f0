// Sparse arguments and results.
#Csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
#Csc = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>

func.func @spmv(%a: tensor<?x?xf64, #Csr>, %x: tensor<?xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {
  %sum = linalg.matvec ins(%a, %x : tensor<?x?xf64, #Csr>, tensor<?xf64>)
                       outs(%y : tensor<?xf64>) -> tensor<?xf64>
  return %sum : tensor<?xf64>
}

func.func @to_columns(%a: tensor<?x?xf64, #Csr>) -> tensor<?x?xf64, #Csc> {
  %b = sparse_tensor.convert %a : tensor<?x?xf64, #Csr> to tensor<?x?xf64, #Csc>
  return %b : tensor<?x?xf64, #Csc>
}
