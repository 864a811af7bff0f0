// RUN: rt dump %s --after rt-mpi | FileCheck %s
// RUN: rt dump %s --after rt-cpu | FileCheck %s --check-prefix=CPU

shard.grid @ranks(shape = 4)

// The annotation of the last result alone splits both ops, and no data moves.
// CHECK-LABEL: func.func @rows(
// CHECK-SAME:    tensor<64x32xf32>, %{{.*}}: tensor<32x16xf32>) -> tensor<16x16xf32>
// CHECK-NOT:     @rt.shard.move
// CHECK:         linalg.matmul ins(%{{.*}} : tensor<16x32xf32>, tensor<32x16xf32>)
// CHECK-NEXT:    math.exp %{{.*}} : tensor<16x16xf32>
// CHECK-NEXT:    return
// CHECK-LABEL: func.func @rows.whole(
// CHECK-SAME:    -> tensor<64x16xf32>
// CHECK:         call @rt.shard.move

// CPU-NOT: linalg.matmul
// CPU:     rt.kernel
func.func @rows(%a: tensor<64x32xf32>, %b: tensor<32x16xf32>) -> tensor<64x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<64x16xf32>
  %c = linalg.matmul ins(%a, %b : tensor<64x32xf32>, tensor<32x16xf32>)
                     outs(%zeros : tensor<64x16xf32>) -> tensor<64x16xf32>
  %powers = math.exp %c : tensor<64x16xf32>
  %rows = shard.sharding @ranks split_axes = [[0]] : !shard.sharding
  %part = shard.shard %powers to %rows : tensor<64x16xf32>
  return %part : tensor<64x16xf32>
}

// CHECK-LABEL: func.func @depth(
// CHECK-SAME:    tensor<64x8xf32>, %{{.*}}: tensor<32x16xf32>) -> tensor<64x16xf32>
// CHECK-NOT:     @rt.shard.move
// CHECK:         linalg.matmul ins(%{{.*}} : tensor<64x8xf32>, tensor<8x16xf32>)
// CHECK:         call @rt.shard.reduce
func.func @depth(%a: tensor<64x32xf32>, %b: tensor<32x16xf32>) -> tensor<64x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<64x16xf32>
  %columns = shard.sharding @ranks split_axes = [[], [0]] : !shard.sharding
  %part = shard.shard %a to %columns : tensor<64x32xf32>
  %c = linalg.matmul ins(%part, %b : tensor<64x32xf32>, tensor<32x16xf32>)
                     outs(%zeros : tensor<64x16xf32>) -> tensor<64x16xf32>
  return %c : tensor<64x16xf32>
}

// CHECK-LABEL: func.func @from_tosa(
// CHECK-SAME:    tensor<?xf32>) -> tensor<?xf32>
// CHECK-NOT:     @rt.shard.move
// CHECK:         math.absf
// CHECK-NOT:     @rt.shard.move
// CHECK-LABEL: func.func @from_tosa.whole(
func.func @from_tosa(%x: tensor<6xf32>) -> tensor<6xf32> {
  %shares = shard.sharding @ranks split_axes = [[0]] : !shard.sharding
  %part = shard.shard %x to %shares : tensor<6xf32>
  %y = tosa.abs %part : (tensor<6xf32>) -> tensor<6xf32>
  %result = shard.shard %y to %shares : tensor<6xf32>
  return %result : tensor<6xf32>
}
