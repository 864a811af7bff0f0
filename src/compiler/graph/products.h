#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <array>

namespace rt::graph {

/// An input whose elements are multiplied as they are, or after widening.
struct ProductFactor {
  mlir::OpOperand *operand = nullptr;
  bool isUnsigned = false;
  /// A scalar is subtracted from each integer after widening.
  bool hasZeroPoint = false;
};

/// The inputs of an op whose one result adds up their products.
std::optional<std::array<ProductFactor, 2>> factorsOf(mlir::linalg::GenericOp op);

/// The op with which `op` folds a term into its one result, and that term; nulls if there is none.
std::pair<mlir::Operation *, mlir::Value> foldOf(mlir::linalg::GenericOp op);

} // namespace rt::graph
