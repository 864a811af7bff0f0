// Computes elementwise ops on weights, at about the speed of memory.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <functional>

namespace rt::graph {

/// An operand of an elementwise op whose value is known.
struct ConstantOperand {
  mlir::BlockArgument argument;
  /// A scalar; or else, if `isUniform` is false, a constant that has rawDataOf().
  mlir::Attribute value;
  bool isUniform = false;
  /// In elements, for each dimension of the op's result.
  llvm::SmallVector<int64_t> strides;
};

using WeightFill = std::function<void(llvm::MutableArrayRef<char> result)>;

/// What writes the result's bytes, and needs the op no longer. Null unless the body only moves
/// elements, or does the basic arithmetic of floats.
WeightFill planWeightFolding(mlir::linalg::GenericOp op, llvm::ArrayRef<ConstantOperand> operands);

} // namespace rt::graph
