#pragma once

#include "compiler/quant/elements.h"

namespace rt::qdq {

/// A linalg op on tensors whose body is `sum + left * right`, whatever its name.
struct Contraction {
  mlir::linalg::LinalgOp op;
  Element left, right;
  Mapped sums;

  static std::optional<Contraction> match(mlir::linalg::LinalgOp op);

  bool reduces(unsigned loop) const { return !sums.map.isFunctionOfDim(loop); }
  /// Whether `operand` stays the same within each sum, and so can move out of it.
  bool isInvariant(const Mapped &operand) const;
  /// An invariant operand, as mapped from the positions in the result.
  Mapped fromResult(const Mapped &operand) const;
};

/// `ext(stored) - ext(zeroPoint)` in i32.
struct IntegerFactor {
  Mapped stored;
  bool isUnsigned = false;
  std::optional<Mapped> zeroPoint;
  bool zeroPointIsUnsigned = false;
};

/// Adds the products to `start`, which is of i32 and shaped like the contraction's result. Zero
/// points are taken out of the loop, unless that would double the work.
mlir::Value buildIntegerSums(mlir::ImplicitLocOpBuilder &builder, const Contraction &contraction,
                             IntegerFactor left, IntegerFactor right, mlir::Value start);

} // namespace rt::qdq
