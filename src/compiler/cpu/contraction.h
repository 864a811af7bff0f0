#pragma once

#include "compiler/cpu/contraction_plan.h"
#include "compiler/cpu/tasks.h"

namespace rt::codegen::cpu {

/// Emits a blocked, register-tiled contraction. `prepacked` is where the panels of each batch lie,
/// one after another, if the plan has them so.
void emitContraction(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     const Pointer &prepacked, Threading threading);

} // namespace rt::codegen::cpu
