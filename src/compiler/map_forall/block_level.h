// The code between a loop over blocks and its loops over threads.
#pragma once

#include "compiler/map_forall/buffers.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rt::map_forall {

bool isOverBlocks(mlir::scf::ForallOp loop);
/// Whether the loop is mapped to threads, or to any other part of a workgroup.
bool isOverThreads(mlir::scf::ForallOp loop);

/// `launch` holds what a workgroup does, as if it were one thread. Spreads that over `threads`.
Obstacle spreadOverThreads(mlir::gpu::LaunchOp launch, int64_t threads);

} // namespace rt::map_forall
