#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace rt {

/// Whether the module has an op of the mpi or the shard dialect.
bool needsMpiStage(mlir::ModuleOp module);
/// rt-mpi: partitions annotated functions, and turns both dialects into calls of the engine. It
/// runs first, since it decides the signatures and the ops that are checked.
void addMpiStage(mlir::OpPassManager &passes);

} // namespace rt
