// How a tensor is spread over a grid: a `shard.sharding`, dimension by dimension.
#pragma once

#include "compiler/mpi/builder.h"

#include "mlir/Dialect/Shard/IR/ShardOps.h"
#include "mlir/IR/IRMapping.h"

namespace rt::spmd {

/// Of one dimension, or of one loop.
struct Split {
  mlir::FlatSymbolRefAttr grid;
  /// None if every rank has all of it.
  llvm::SmallVector<int16_t, 2> axes;
  /// Where each share starts, and the last one ends. None for even shares.
  llvm::SmallVector<mlir::OpFoldResult, 0> offsets;
  /// What a rank holds before and after its share, or nothing.
  llvm::SmallVector<mlir::OpFoldResult, 0> halos;

  explicit operator bool() const { return !axes.empty(); }
  bool operator==(const Split &) const = default;

  bool isStatic() const;
  Split withoutHalos() const { return {grid, axes, offsets, {}}; }
  /// For a dimension of another size.
  Split evenly() const { return {grid, axes, {}, {}}; }
};

using Layout = llvm::SmallVector<Split, 4>;

/// Reports an error at `user` if the sharding does not fit a tensor of this rank.
mlir::FailureOr<Layout> layoutOf(mlir::Operation *user, mlir::Value sharding, int64_t rank);
/// The type of a rank's part. A size is static only if it is the same on all.
mlir::RankedTensorType localTypeOf(mlir::RankedTensorType whole, const Layout &layout,
                                   mlir::SymbolTable &symbols);

/// The share of `size` elements that belongs to the rank at `grid`'s coordinates, with its halos.
/// `values` maps those that `split` holds.
Range rangeOf(RankBuilder &build, const Grid &grid, const Split &split, Index size,
              const mlir::IRMapping &values);
Index mappedIndex(RankBuilder &build, mlir::OpFoldResult number, const mlir::IRMapping &values);

} // namespace rt::spmd
