// Rewrites a function on whole tensors as the function that each rank runs on its parts.
//
// Each op is told how to split by its annotations and by how its operands already lie. It then
// fetches the box of each operand that it needs, which costs nothing if the rank has it. An op that
// cannot be split runs in full on every rank, so any program gives its one-rank answer.
//
// Upstream's sharding-propagation and shard-partition are not used: they crash on an op or a
// resharding that they do not know, drop the remainder of an uneven size, and leave linalg.index
// and tensor.dim counting within a rank's part.
#pragma once

#include "compiler/mpi/loop_space.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <deque>

namespace rt::spmd {

class Partitioner {
public:
  /// `local` is empty but for an entry block with no arguments. With `takesWhole`, its arguments
  /// and results are whole on every rank, however they are annotated.
  Partitioner(Declarations &declarations, mlir::func::FuncOp local, bool takesWhole);

  mlir::LogicalResult run(mlir::func::FuncOp original);

private:
  /// What is known of one of the original's ranked tensors.
  struct Tensor {
    mlir::RankedTensorType type;
    llvm::SmallVector<Index> sizes;
    Layout layout;
    /// This rank's part. Null if any part can be made from `filler` instead.
    mlir::Value local;
    /// What all elements are; null if they are not set.
    mlir::Value filler = nullptr;
    /// Its other layouts so far.
    llvm::SmallVector<std::pair<Layout, mlir::Value>, 0> copies = {};
  };
  /// For each dimension, a range that stands in the place of the layout's.
  using Windows = llvm::SmallVector<std::optional<Range>>;

  // partitioner.cpp
  mlir::LogicalResult readAnnotations(mlir::func::FuncOp function);
  void addArgument(mlir::BlockArgument argument);
  void acceptPart(mlir::BlockArgument argument);
  void visit(mlir::Block &block);
  void visit(mlir::Operation *op);
  void visitAnnotation(mlir::shard::ShardOp op);
  void visitLoop(mlir::scf::ForOp loop);
  bool visitCall(mlir::func::CallOp call);
  void replicate(mlir::Operation *op);
  mlir::Operation *cloneOp(mlir::Operation *op);
  void mapCapturedTensors(mlir::Operation *op);

  // partition_loops.cpp
  void propagateBackwards(mlir::Block &block);
  LoopSplits chooseSplits(mlir::Operation *op, const LoopSpace &space);
  void visitLoopSpace(mlir::Operation *op, const LoopSpace &space);
  mlir::Value startOnce(mlir::Value init, const Layout &layout, const Group &group,
                        const Merge &merge);

  // partition_tensor_ops.cpp
  bool visitTensorOp(mlir::Operation *op);
  bool visitOp(mlir::tensor::DimOp op);
  bool visitOp(mlir::tensor::CastOp op);
  bool visitOp(mlir::tensor::ExtractSliceOp op);
  bool visitOp(mlir::tensor::InsertSliceOp op);
  bool visitOp(mlir::tensor::PadOp op);
  bool visitOp(mlir::tensor::CollapseShapeOp op);
  bool visitOp(mlir::tensor::ExpandShapeOp op);
  bool visitUniform(mlir::Operation *op);
  bool keepsShares(const Split &split, llvm::ArrayRef<int64_t> expandedSizes);

  // fetch.cpp
  Tensor &tensorOf(mlir::Value original) { return *tensors_.at(original); }
  bool isSplit(mlir::Value original);
  Tensor &define(mlir::Value original, llvm::ArrayRef<Index> sizes, Layout layout,
                 mlir::Value local);
  /// Records `local` as all of `original`, which may be of any type.
  void defineWhole(mlir::Value original, mlir::Value local);
  void alias(mlir::Value original, mlir::Value same);
  Index number(mlir::OpFoldResult original) { return mappedIndex(build_, original, values_); }
  Range rangeOf(const Split &split, Index size);
  Box boxOf(const Layout &layout, llvm::ArrayRef<Index> sizes);
  mlir::Value whole(mlir::Value original);
  mlir::Value fetch(mlir::Value original, const Layout &layout);
  mlir::Value fetch(const Tensor &tensor, const Layout &layout, const Windows &windows,
                    abi::Cover cover = abi::Cover::Window);

  Declarations &declarations_;
  mlir::func::FuncOp local_;
  bool takesWhole_;
  RankBuilder build_;
  bool hasFailed_ = false;

  /// From the original's values other than ranked tensors.
  mlir::IRMapping values_;
  std::deque<Tensor> allTensors_;
  llvm::DenseMap<mlir::Value, Tensor *> tensors_;
  llvm::DenseMap<mlir::Operation *, Layout> annotations_;
  /// How a value's users would like it.
  llvm::DenseMap<mlir::Value, Layout> hints_;
  llvm::SmallVector<mlir::Operation *> inlining_;
};

/// The `shard.shard` that says how a value is given, or null.
mlir::shard::ShardOp annotationOf(mlir::Value value);

} // namespace rt::spmd
