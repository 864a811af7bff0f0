// The steps of rt-mpi. Each works on the functions of one module, and not of those inside it.
#pragma once

#include "compiler/mpi/builder.h"

namespace rt::spmd {

/// Turns each function that holds a `shard.shard` into what one rank runs.
mlir::LogicalResult partitionFunctions(mlir::ModuleOp module, Declarations &declarations);

/// These build what replaces `op`, and give the values for its results.
using Replacement = mlir::FailureOr<llvm::SmallVector<mlir::Value>>;
Replacement lowerShardOp(RankBuilder &build, mlir::Operation *op);
Replacement lowerMpiOp(RankBuilder &build, mlir::Operation *op);

/// Turns the mpi dialect's types into integers everywhere, even in its own ops.
void replaceMpiTypes(mlir::ModuleOp module);

} // namespace rt::spmd
