// Our stages as registered passes, so that pipelines and schedules name them like any other.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt {

void registerStagePasses();
bool isStagePass(llvm::StringRef argument);

/// Whether the first half of rt-lower has run.
bool isPreparedForLlvm(mlir::ModuleOp module);
mlir::LogicalResult prepareForLlvm(mlir::ModuleOp module);

} // namespace rt
