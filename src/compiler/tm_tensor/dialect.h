#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <string>

namespace rt::tm_tensor {

using Effects = llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>;
void addBufferEffects(mlir::Operation *op, Effects &effects);

/// One dimension of an operand, and what messages call the operand.
struct Side {
  mlir::Value operand;
  std::string role;
  int64_t dimension;

  std::string describe() const { return "dimension " + std::to_string(dimension) + " of " + role; }
};

/// The pairs of sizes that must be equal for `op`, whose ranks are verified. None for an op of
/// another dialect.
llvm::SmallVector<std::pair<Side, Side>> equalSizesOf(mlir::Operation *op);

} // namespace rt::tm_tensor

#include "tm_tensor_dialect.h.inc"
#define GET_OP_CLASSES
#include "tm_tensor_ops.h.inc"
