// Schedules as steps of a pipeline.
#pragma once

#include "compiler/driver/pipeline.h"

namespace rt {

void registerSchedulePasses();

/// Whether the pass of this name applies a schedule.
bool isSchedulePass(llvm::StringRef argument);

/// Our pass for MLIR's `transform-interpreter` or `transform-preload-library`, which neither see
/// the schedules that were split off nor read files as we do. Any other name comes back as it is.
llvm::StringRef substituteSchedulePass(llvm::StringRef argument);

/// Whether the session's own schedule is applied before `pipeline`, rather than by a step of it.
bool appliesScheduleFirst(Session &session, const Pipeline &pipeline);

inline constexpr const char *kSchedulePass = "rt-schedule";

} // namespace rt
