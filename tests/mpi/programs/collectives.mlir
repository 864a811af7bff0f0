shard.grid @line(shape = ?)
shard.grid @plane(shape = ?x2)
shard.grid @three(shape = 3)
!T = tensor<?x?xi32>

func.func @place() -> (index, index, index, index, index, index, index, index) {
  %rows, %columns = shard.grid_shape @plane : index, index
  %row, %column = shard.process_multi_index on @plane : index, index
  %rank = shard.process_linear_index on @plane : index
  %up, %down = shard.neighbors_linear_indices on @plane[%row, %column] split_axes = [0] : index, index
  %sharding = shard.sharding @plane split_axes = [[1, 0]] : !shard.sharding
  %share = shard.shard_shape dims = [7] sharding = %sharding device = [%row, %column] : index
  return %rows, %columns, %row, %column, %rank, %up, %down, %share : index, index, index, index, index, index, index, index
}

func.func @gathers(%x: !T, %root: index) -> (!T, !T) {
  %all = shard.all_gather %x on @plane grid_axes = [1, 0] gather_axis = 1 : !T -> !T
  %one = shard.gather %x on @line grid_axes = [0] gather_axis = 1 root = [%root] : (!T, index) -> !T
  return %all, %one : !T, !T
}

func.func @spreads(%x: !T, %root: index) -> (!T, !T, !T, !T, !T) {
  %copy = shard.broadcast %x on @plane grid_axes = [1] root = [%root] : (!T, index) -> !T
  %piece = shard.scatter %x on @line grid_axes = [0] scatter_axis = 1 root = [%root] : (!T, index) -> !T
  %own = shard.all_slice %x on @line grid_axes = [0] slice_axis = 1 : !T -> !T
  %across = shard.all_to_all %x on @line grid_axes = [0] split_axis = 1 concat_axis = 0 : !T -> !T
  %along = shard.all_to_all %x on @line grid_axes = [0] split_axis = 0 concat_axis = 0 : !T -> !T
  return %copy, %piece, %own, %across, %along : !T, !T, !T, !T, !T
}

func.func @reductions(%x: !T) -> (!T, tensor<?x?xf64>, !T, !T, !T) {
  %sum = shard.all_reduce %x on @plane grid_axes = [1] : !T -> !T
  %mean = shard.all_reduce %x on @line grid_axes = [0] reduction = average : !T -> tensor<?x?xf64>
  %bits = shard.all_reduce %x on @plane grid_axes = [0] reduction = bitwise_and : !T -> !T
  %least = shard.reduce %x on @line grid_axes = [0] reduction = min root = [1] : (!T) -> !T
  %share = shard.reduce_scatter %x on @line grid_axes = [0] reduction = max scatter_axis = 1 : !T -> !T
  return %sum, %mean, %bits, %least, %share : !T, tensor<?x?xf64>, !T, !T, !T
}

func.func @sum_of_buffers(%x: memref<3xf32>) -> memref<3xf32> {
  %sum = shard.all_reduce %x on @line grid_axes = [0] : memref<3xf32> -> memref<3xf32>
  return %sum : memref<3xf32>
}

func.func @passes(%x: !T, %to: index, %from: index) -> (!T, !T, !T, !T) {
  %sent = shard.send %x on @line grid_axes = [0] destination = [%to] : (!T, index) -> !T
  %named = shard.recv %x on @line grid_axes = [0] source = [%from] : (!T, index) -> !T
  %around = shard.shift %x on @line grid_axes = [0] shift_axis = 0 offset = -1 rotate : !T -> !T
  %along = shard.shift %x on @line grid_axes = [0] shift_axis = 0 offset = 1 : !T -> !T
  %again = shard.send %named on @line grid_axes = [0] destination = [%to] : (!T, index) -> !T
  %any = shard.recv %x on @line grid_axes = [0] : (!T) -> !T
  return %named, %around, %along, %any : !T, !T, !T, !T
}

func.func @halos(%x: !T, %buffer: memref<?x?xi32>) -> !T {
  %y = shard.update_halo %x on @plane split_axes = [[0], [1]] halo_sizes = [1, 2, 2, 1] : !T
  %same = shard.update_halo %buffer on @plane split_axes = [[0], [1]] halo_sizes = [1, 2, 2, 1] : memref<?x?xi32>
  return %y : !T
}

func.func @fails(%x: !T, %early: i1, %joins: i1, %late: i1) -> !T {
  cf.assert %early, "gave up early"
  %sent = shard.shift %x on @line grid_axes = [0] shift_axis = 0 offset = 1 rotate : !T -> !T
  %sum = scf.if %joins -> !T {
    %pair = shard.all_reduce %sent on @plane grid_axes = [1] : !T -> !T
    scf.yield %pair : !T
  } else {
    scf.yield %x : !T
  }
  cf.assert %late, "gave up late"
  return %sum : !T
}

func.func @needs_three() -> index {
  %rank = shard.process_linear_index on @three : index
  return %rank : index
}
