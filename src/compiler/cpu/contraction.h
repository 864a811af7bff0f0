#pragma once

#include "compiler/cpu/contraction_plan.h"

namespace rt::codegen::cpu {

/// Emits a packed, register-tiled, parallel contraction. `prepacked` is where a ConstantPacking of
/// the plan has put the right operand, if the plan has one.
void emitContraction(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     const Pointer &prepacked);

} // namespace rt::codegen::cpu
