// An op as loops over its tensors, and the choice of which loops to split over a grid.
#pragma once

#include "compiler/mpi/layout.h"

namespace rt::spmd {

/// How the ranks' partial values of a result become one.
struct Merge {
  abi::Reduction reduction;
  rt_element_type type;
  mlir::TypedAttr neutral;
};

struct LoopSpace {
  /// For a linalg op on tensors, a softmax, a sparse conversion or an elementwise op.
  static std::optional<LoopSpace> of(mlir::Operation *op);

  /// Null for an operand that is not a tensor.
  llvm::SmallVector<mlir::AffineMap> operandMaps;
  llvm::SmallVector<mlir::AffineMap> resultMaps;
  llvm::SmallVector<bool> canSplit;
  llvm::SmallVector<bool> reduces;
  /// One for each result, if a reduction can be split.
  llvm::SmallVector<Merge> merges;
};

/// The split of each loop. A tensor that is already spread in some way has a claim on the loops
/// that index it, and earlier claims win.
class LoopSplits {
public:
  explicit LoopSplits(const LoopSpace &space) : loops(space.canSplit.size()), space_(space) {}

  void claim(mlir::AffineMap map, const Layout &layout);
  /// A dimension that is not indexed by one loop alone is left whole.
  Layout layoutThrough(mlir::AffineMap map) const;

  Layout loops;

private:
  bool isFree(const Split &split) const;

  const LoopSpace &space_;
};

} // namespace rt::spmd
