#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace rt {

/// Replaces TOSA's ops on tensors with linalg and tensor ops, and its types with plain ones.
mlir::LogicalResult lowerTosaOps(mlir::ModuleOp module);
/// For what that leaves: control flow, scatter, variables and scalar `apply_scale`.
void addRemainingTosaPasses(mlir::OpPassManager &passes);

} // namespace rt
