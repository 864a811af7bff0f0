// The loops and branches that decide which barriers a thread comes to.
#pragma once

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::device {

/// Turns the branches between blocks that hold a barrier into loops and conditionals.
mlir::LogicalResult structureAroundBarriers(mlir::gpu::GPUFuncOp kernel);

/// Whether `op` is a loop or a conditional around a barrier, in which a thread that has failed a
/// check may take another way than it would have, or wait for a store that was skipped.
bool mayStrandThreads(mlir::Operation *op);

} // namespace rt::device
