#pragma once

#include "llvm/Support/LogicalResult.h"

#include <memory>

namespace mlir {
class DialectRegistry;
class ModuleOp;
class Pass;
} // namespace mlir

namespace rt::tm_tensor {

void registerDialect(mlir::DialectRegistry &registry);

/// Turns attention into linalg ops.
std::unique_ptr<mlir::Pass> createExpandAttentionPass();
/// Turns the other ops, which must be on buffers by now, into loops.
llvm::LogicalResult lowerToLoops(mlir::ModuleOp module);

} // namespace rt::tm_tensor
