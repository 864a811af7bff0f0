// A product whose sizes are dynamic is planned as a large one. This is the way for when it turns
// out small: no packing, no scratch and no blocks.
#pragma once

#include "compiler/cpu/contraction_plan.h"

namespace rt::codegen::cpu {

/// Emits a test of the sizes, with `large` as its other branch, or `large` alone.
void emitSmallContractionOr(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                            llvm::function_ref<void()> large);

} // namespace rt::codegen::cpu
