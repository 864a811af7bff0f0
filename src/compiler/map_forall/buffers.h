// The buffers that a mapped loop allocates.
#pragma once

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::map_forall {

/// Why a loop cannot be a kernel; nothing if it can.
using Obstacle = std::optional<std::string>;

bool isAllocation(mlir::Operation *op);

/// What `buffer` is a view of.
mlir::Value underlyingBuffer(mlir::Value buffer);

/// Replaces allocations with attributions of `launch` in `space`, each of the most that it may
/// need.
Obstacle placeBuffers(mlir::gpu::LaunchOp launch, llvm::ArrayRef<mlir::Operation *> allocations,
                      mlir::gpu::AddressSpace space);

} // namespace rt::map_forall
