// Ops of MLIR 20 and 21 that ours lacks, or builds differently.
//
//   vector.splat %x : vector<4xf32>   =>   vector.broadcast %x : f32 to vector<4xf32>
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt {

/// Adds them to their dialects, which must be loaded, so that they can be read.
void registerRetiredOps(mlir::MLIRContext &context);

/// Replaces each by today's op. The module need not have been verified.
mlir::LogicalResult upgradeRetiredOps(mlir::ModuleOp module);

} // namespace rt
