// Ops that MLIR 21 was the last to have in this form.
// c + a.T @ a and c + unsigned(b) @ unsigned(b).T
func.func @transposed(%a: tensor<4x3xi8>, %b: tensor<3x4xi8>, %c: tensor<3x3xi32>)
    -> (tensor<3x3xi32>, tensor<3x3xi32>) {
  %x = linalg.matmul_transpose_a ins(%a, %a : tensor<4x3xi8>, tensor<4x3xi8>)
      outs(%c : tensor<3x3xi32>) -> tensor<3x3xi32>
  %y = linalg.matmul_transpose_b {cast = #linalg.type_fn<cast_unsigned>}
      ins(%b, %b : tensor<3x4xi8>, tensor<3x4xi8>) outs(%c : tensor<3x3xi32>) -> tensor<3x3xi32>
  return %x, %y : tensor<3x3xi32>, tensor<3x3xi32>
}

// x += a.T @ a and y += a @ a.T, for each batch
func.func @batches(%a: memref<2x4x3xf32>, %x: memref<2x3x3xf32>, %y: memref<2x4x4xf32>) {
  linalg.batch_matmul_transpose_a ins(%a, %a : memref<2x4x3xf32>, memref<2x4x3xf32>)
      outs(%x : memref<2x3x3xf32>)
  linalg.batch_matmul_transpose_b ins(%a, %a : memref<2x4x3xf32>, memref<2x4x3xf32>)
      outs(%y : memref<2x4x4xf32>)
  return
}

// a * a - b
func.func @map(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.map ins(%a, %b : tensor<4xf32>, tensor<4xf32>) outs(%a : tensor<4xf32>)
    (%x: f32, %y: f32) {
      %square = arith.mulf %x, %x : f32
      %difference = arith.subf %square, %y : f32
      linalg.yield %difference : f32
    }
  return %r : tensor<4xf32>
}

// m = [m[i], m[i], m[i], m[i]], but for m[j] = 9; then, as a matrix by columns, m = m.T @ m
func.func @lanes(%m: memref<4xf32>, %i: i32, %j: index) {
  %c0 = arith.constant 0 : index
  %nine = arith.constant dense<9.0> : vector<f32>
  %v = vector.load %m[%c0] : memref<4xf32>, vector<4xf32>
  %x = vector.extractelement %v[%i : i32] : vector<4xf32>
  %y = vector.extractelement %nine[] : vector<f32>
  %same = vector.splat %x : vector<4xf32>
  %w = vector.insertelement %y, %same[%j : index] : vector<4xf32>
  %t = vector.flat_transpose %w {rows = 2 : i32, columns = 2 : i32} : vector<4xf32> -> vector<4xf32>
  %r = vector.matrix_multiply %t, %w {lhs_rows = 2 : i32, lhs_columns = 2 : i32, rhs_columns = 2 : i32}
      : (vector<4xf32>, vector<4xf32>) -> vector<4xf32>
  vector.store %r, %m[%c0] : memref<4xf32>, vector<4xf32>
  return
}
