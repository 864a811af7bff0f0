// Cheap proofs about index values, so that most checks cost nothing.
#pragma once

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Value.h"

#include <deque>
#include <functional>
#include <optional>

namespace rt::checks {

/// Writes an index as a sum of unknowns (loop counters, sizes, minima), and bounds that sum by
/// replacing one unknown after another with what is known of it. Each question gets a fixed number
/// of steps; MLIR's ValueBounds solves a system of the whole def-use chain for each, and assumes
/// that the ops we are about to check are valid.
class Prover {
public:
  /// Gives one value for all the ways to ask for the size of a dimension.
  using SizeLookup = std::function<mlir::Value(mlir::Value shaped, int64_t dim)>;

  explicit Prover(SizeLookup sizeOf) : sizeOf(std::move(sizeOf)) {}

  /// Whether a - b is certain to be at least `gap`.
  bool provesGap(mlir::Value a, mlir::Value b, int64_t gap);

private:
  struct Sum {
    int64_t constant = 0;
    /// (unknown, coefficient), in the order of the unknowns.
    llvm::SmallVector<std::pair<size_t, int64_t>, 2> terms;
  };
  /// Missing after an overflow.
  using MaybeSum = std::optional<Sum>;

  /// The facts about an unknown mention only unknowns that were made before it.
  struct Unknown {
    llvm::SmallVector<Sum, 1> lowerBounds, upperBounds;
    /// If there are any, it equals one of these.
    llvm::SmallVector<Sum, 0> cases;
    /// If this is set, it is `dividend` floordiv `divisor`.
    int64_t divisor = 0;
    Sum dividend;
  };

  static Sum constant(int64_t value) { return {value, {}}; }
  /// a + factor * b.
  static MaybeSum addScaled(const MaybeSum &a, int64_t factor, const MaybeSum &b);

  Sum sumOf(mlir::OpFoldResult value);
  MaybeSum sumOf(mlir::AffineExpr expr, mlir::AffineMap map, mlir::ValueRange operands);
  MaybeSum describe(mlir::OpResult result);
  MaybeSum describe(mlir::BlockArgument argument);
  Sum unknown(Unknown facts);
  Sum between(const MaybeSum &low, const MaybeSum &high);
  Sum counter(mlir::OpFoldResult begin, mlir::OpFoldResult end, mlir::OpFoldResult step);
  MaybeSum extremum(bool isMinimum, llvm::ArrayRef<MaybeSum> candidates);
  MaybeSum product(const MaybeSum &a, const MaybeSum &b);
  MaybeSum quotient(const MaybeSum &dividend, int64_t divisor);
  MaybeSum division(mlir::Operation *op, bool isRemainder, bool roundsUp);

  bool isNonNegative(const MaybeSum &sum);
  std::optional<int64_t> lowerBound(const MaybeSum &sum, int &steps);

  SizeLookup sizeOf;
  std::deque<Unknown> unknowns;
  llvm::DenseMap<mlir::Value, Sum> sums;
};

} // namespace rt::checks
