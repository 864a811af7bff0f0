shard.grid @line(shape = ?)
shard.grid @plane(shape = ?x2)
shard.grid @four(shape = 4)
!M = tensor<?x?xf32>
!I = tensor<?x?xi32>
!V = tensor<?xi32>
#same = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

func.func @blocks(%a: !M, %b: !M) -> !M {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %blocks = shard.sharding @plane split_axes = [[0], [1]] : !shard.sharding
  %a_part = shard.shard %a to %blocks : !M
  %b_part = shard.shard %b to %blocks : !M
  %m = tensor.dim %a, %c0 : !M
  %n = tensor.dim %b_part, %c1 : !M
  %room = tensor.empty(%m, %n) : !M
  %zeros = linalg.fill ins(%zero : f32) outs(%room : !M) -> !M
  %c = linalg.matmul ins(%a_part, %b_part : !M, !M) outs(%zeros : !M) -> !M
  %c_part = shard.shard %c to %blocks : !M
  return %c_part : !M
}

func.func @reshard(%x: !I) -> (!I, !I, !I) {
  %rows = shard.sharding @plane split_axes = [[1, 0]] : !shard.sharding
  %crossed = shard.sharding @plane split_axes = [[1], [0]] : !shard.sharding
  %with_halos = shard.sharding @line split_axes = [[], [0]] halo_sizes = [1, 3] : !shard.sharding
  %part = shard.shard %x to %rows : !I
  %a = shard.shard %part to %crossed annotate_for_users : !I
  %b = shard.shard %a to %with_halos annotate_for_users : !I
  %doubled = arith.addi %b, %x : !I
  return %a, %b, %doubled : !I, !I, !I
}

// Over the split rows: three reductions that the ranks merge, and an argmax, which they cannot.
func.func @fold_rows(%x: !I, %start: !V) -> (!V, !V, !V, !V) {
  %rows = shard.sharding @line split_axes = [[0]] : !shard.sharding
  %part = shard.shard %x to %rows : !I
  %folded:3 = linalg.generic {indexing_maps = [#same, #column, #column, #column], iterator_types = ["reduction", "parallel"]}
      ins(%part : !I) outs(%start, %start, %start : !V, !V, !V) {
  ^bb0(%element: i32, %sum: i32, %bits: i32, %peak: i32):
    %i = linalg.index 0 : index
    %weight = arith.index_cast %i : index to i32
    %term = arith.muli %element, %weight : i32
    %next_sum = arith.addi %sum, %term : i32
    %next_bits = arith.andi %element, %bits : i32
    %next_peak = arith.maxui %element, %peak : i32
    linalg.yield %next_sum, %next_bits, %next_peak : i32, i32, i32
  } -> (!V, !V, !V)
  %best:2 = linalg.generic {indexing_maps = [#same, #column, #column], iterator_types = ["reduction", "parallel"]}
      ins(%part : !I) outs(%start, %start : !V, !V) {
  ^bb0(%element: i32, %peak: i32, %place: i32):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i32
    %is_larger = arith.cmpi sgt, %element, %peak : i32
    %next_peak = arith.select %is_larger, %element, %peak : i32
    %next_place = arith.select %is_larger, %here, %place : i32
    linalg.yield %next_peak, %next_place : i32, i32
  } -> (!V, !V)
  return %folded#0, %folded#1, %folded#2, %best#1 : !V, !V, !V, !V
}

func.func @smooth(%x: tensor<11xi32>, %steps: index) -> tensor<11xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %shares = shard.sharding @line split_axes = [[0]] : !shard.sharding
  %part = shard.shard %x to %shares : tensor<11xi32>
  %last = scf.for %step = %c0 to %steps step %c1 iter_args(%now = %part) -> tensor<11xi32> {
    %left = tensor.extract_slice %now[0] [9] [1] : tensor<11xi32> to tensor<9xi32>
    %right = tensor.extract_slice %now[2] [9] [1] : tensor<11xi32> to tensor<9xi32>
    %middle = func.call @add(%left, %right) : (tensor<9xi32>, tensor<9xi32>) -> tensor<9xi32>
    %next = tensor.insert_slice %middle into %now[1] [9] [1] : tensor<9xi32> into tensor<11xi32>
    scf.yield %next : tensor<11xi32>
  }
  %result = shard.shard %last to %shares : tensor<11xi32>
  return %result : tensor<11xi32>
}

func.func private @add(%a: tensor<9xi32>, %b: tensor<9xi32>) -> tensor<9xi32> {
  %sum = arith.addi %a, %b : tensor<9xi32>
  return %sum : tensor<9xi32>
}

func.func @calls_smooth(%x: tensor<11xi32>) -> tensor<11xi32> {
  %c1 = arith.constant 1 : index
  %y = func.call @smooth(%x, %c1) : (tensor<11xi32>, index) -> tensor<11xi32>
  return %y : tensor<11xi32>
}

func.func @convolve(%image: tensor<9x6xf32>, %filter: tensor<3x3xf32>) -> tensor<9x6xf32> {
  %zero = arith.constant 0.0 : f32
  %ones = arith.constant dense<1.0> : tensor<9x6xf32>
  %blocks = shard.sharding @plane split_axes = [[0], [1]] : !shard.sharding
  %part = shard.shard %image to %blocks : tensor<9x6xf32>
  %padded = tensor.pad %part low[1, 1] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<9x6xf32> to tensor<11x8xf32>
  %y = linalg.conv_2d ins(%padded, %filter : tensor<11x8xf32>, tensor<3x3xf32>)
                      outs(%ones : tensor<9x6xf32>) -> tensor<9x6xf32>
  return %y : tensor<9x6xf32>
}

// On a static grid, with offsets of the user's, through reshapes and an op that is not split.
func.func @on_four(%x: tensor<8x6xf32>, %y: tensor<5xf32>) -> (tensor<16x3xf32>, tensor<13xf32>) {
  %rows = shard.sharding @four split_axes = [[0]] : !shard.sharding
  %uneven = shard.sharding @four split_axes = [[0]] sharded_dims_offsets = [0, 3, 3, 4, 5] : !shard.sharding
  %x_part = shard.shard %x to %rows : tensor<8x6xf32>
  %y_part = shard.shard %y to %uneven : tensor<5xf32>
  %heads = tensor.expand_shape %x_part [[0], [1, 2]] output_shape [8, 2, 3] : tensor<8x6xf32> into tensor<8x2x3xf32>
  %room = tensor.empty() : tensor<8x2x3xf32>
  %shares = linalg.softmax dimension(2) ins(%heads : tensor<8x2x3xf32>) outs(%room : tensor<8x2x3xf32>) -> tensor<8x2x3xf32>
  %flat = tensor.collapse_shape %shares [[0, 1], [2]] : tensor<8x2x3xf32> into tensor<16x3xf32>
  %result = shard.shard %flat to %rows : tensor<16x3xf32>
  %negated = arith.negf %y_part : tensor<5xf32>
  %first = tensor.extract_slice %x_part[0, 0] [8, 1] [1, 1] : tensor<8x6xf32> to tensor<8xf32>
  %joined = tensor.concat dim(0) %negated, %first : (tensor<5xf32>, tensor<8xf32>) -> tensor<13xf32>
  return %result, %joined : tensor<16x3xf32>, tensor<13xf32>
}
