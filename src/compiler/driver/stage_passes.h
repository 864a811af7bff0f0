// Our stages as registered passes, so that pipelines and schedules name them like any other.
#pragma once

#include "mlir/Pass/Pass.h"

namespace rt {

class Session;

void registerStagePasses();
bool isStagePass(llvm::StringRef argument);

/// Runs the first half of rt-lower on the session's module, unless it has run.
mlir::LogicalResult prepareForLlvm(Session &session);

} // namespace rt
