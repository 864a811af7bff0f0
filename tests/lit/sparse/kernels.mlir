// RUN: rt dump %s --after rt-import --target cpu:x86-64-v4 | FileCheck %s
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
#csc = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>

// A result with its input's pattern shares the indices.
// CHECK-LABEL: func @negate
// CHECK-SAME:  (%[[POSITIONS:[a-z0-9]+]]: tensor<?xi32> {{[^%]*}}%[[COORDINATES:[a-z0-9]+]]: tensor<?xi32>
// CHECK:       "rt.call_on_buffers"{{.*}}@rt.sparse.values
// CHECK:       return %[[POSITIONS]], %[[COORDINATES]],
func.func @negate(%a: tensor<8x8xf32, #csr>) -> tensor<8x8xf32, #csr> {
  %r = arith.negf %a : tensor<8x8xf32, #csr>
  return %r : tensor<8x8xf32, #csr>
}

// Converting the CSC is cheaper than meeting every row with every column.
// CHECK-LABEL: func @product
// CHECK:       "rt.call_on_buffers"{{.*}}@rt.sparse.convert
// CHECK:       "rt.call_on_buffers"{{.*}}@rt.sparse.list
// CHECK-NOT:   "rt.call_on_buffers"
// CHECK:       return
func.func @product(%a: tensor<8x8xf32, #csr>, %b: tensor<8x8xf32, #csc>) -> tensor<8x8xf32, #csr> {
  %empty = tensor.empty() : tensor<8x8xf32, #csr>
  %r = linalg.matmul ins(%a, %b : tensor<8x8xf32, #csr>, tensor<8x8xf32, #csc>)
      outs(%empty : tensor<8x8xf32, #csr>) -> tensor<8x8xf32, #csr>
  return %r : tensor<8x8xf32, #csr>
}

// Rows are shared among threads, and their entries go in lanes.
// CHECK-LABEL: func private @rt.sparse.values
// CHECK:       scf.parallel
// CHECK:       arith.negf {{.*}} : vector<16xf32>
