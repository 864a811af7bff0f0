// Ops whose text or bytecode differs between versions of MLIR, and that all of them have.
func.func private @twice(%x: f32) -> f32 attributes {no_inline} {
  %r = arith.addf %x, %x : f32
  return %r : f32
}

// c ? 2 * x : (x - 1) * x / 4 + n, where n is taken as unsigned
func.func @scalars(%c: i1, %x: f32, %n: i8) -> f32 {
  cf.cond_br %c, ^call(%x : f32), ^compute
^call(%y: f32):
  %doubled = func.call @twice(%y) : (f32) -> f32
  return %doubled : f32
^compute:
  %one = arith.constant 1.0 : f32
  %four = arith.constant 4.0 : f32
  %wide = arith.extui %n : i8 to i32
  %index = arith.index_castui %wide : i32 to index
  %back = arith.index_cast %index : index to i32
  %real = arith.uitofp %back : i32 to f32
  %less = arith.subf %x, %one fastmath<nsz> : f32
  %product = arith.mulf %less, %x : f32
  %quarter = arith.divf %product, %four : f32
  %r = math.fma %quarter, %one, %real : f32
  return %r : f32
}

// out[0:4] = out[4:8], then out[i] = in[i] for each i >= 6 with an even index
func.func @buffers(%in: memref<8xf32, strided<[?], offset: ?>>, %out: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %upper = vector.load %out[%c4] {nontemporal = true} : memref<8xf32>, vector<4xf32>
  vector.store %upper, %out[%c0] : memref<8xf32>, vector<4xf32>
  affine.for %i = 0 to 8 {
    affine.if affine_set<(i) : (i - 6 >= 0, i mod 2 == 0)>(%i) {
      %x = memref.load %in[%i] {nontemporal = true} : memref<8xf32, strided<[?], offset: ?>>
      memref.store %x, %out[%i] {nontemporal = true} : memref<8xf32>
    }
  }
  return
}

// c + a @ b for each batch, and c[0] + their sum
func.func @products(%a: tensor<2x3x4xf32>, %b: tensor<2x4x5xf32>, %c: tensor<2x3x5xf32>)
    -> (tensor<2x3x5xf32>, tensor<3x5xf32>) {
  %each = linalg.batch_matmul ins(%a, %b : tensor<2x3x4xf32>, tensor<2x4x5xf32>)
      outs(%c : tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  %first = tensor.extract_slice %c[0, 0, 0] [1, 3, 5] [1, 1, 1] : tensor<2x3x5xf32> to tensor<3x5xf32>
  %sum = linalg.batch_reduce_matmul ins(%a, %b : tensor<2x3x4xf32>, tensor<2x4x5xf32>)
      outs(%first : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %each, %sum : tensor<2x3x5xf32>, tensor<3x5xf32>
}

// r[i, j] = square[j, i] + line[2 * i + j floordiv 2] * weights[j], and square @ square + square
func.func @maps(%square: tensor<2x2xf32>, %line: tensor<3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %weights = arith.constant dense_resource<weights> : tensor<2xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (2 * i + j floordiv 2)>,
                       affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%square, %line, %weights : tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>)
      outs(%square : tensor<2x2xf32>) {
  ^bb0(%s: f32, %l: f32, %w: f32, %unused: f32):
    %scaled = arith.mulf %l, %w : f32
    %sum = arith.addf %s, %scaled : f32
    linalg.yield %sum : f32
  } -> tensor<2x2xf32>

  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %v = vector.transfer_read %square[%c0, %c0], %zero : tensor<2x2xf32>, vector<2x2xf32>
  %p = vector.contract {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                       affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      %v, %v, %v : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
  %q = vector.transfer_write %p, %square[%c0, %c0] : vector<2x2xf32>, tensor<2x2xf32>
  return %r, %q : tensor<2x2xf32>, tensor<2x2xf32>
}

// Whether each index is a multiple of 3. More than 100 elements print as hex.
func.func @mask() -> tensor<7x15xi1> attributes {unused = f8E4M3FN} {
  %r = arith.constant dense<[
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0],
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0],
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0],
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0],
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0],
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0],
    [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0]]> : tensor<7x15xi1>
  return %r : tensor<7x15xi1>
}

// [1.0, 2.0]
{-# dialect_resources: {builtin: {weights: "0x040000000000803F00000040"}} #-}
