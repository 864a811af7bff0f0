#pragma once

#include "compiler/codegen/generator.h"
#include "compiler/cpu/pointwise.h"

namespace rt::codegen::cpu {

/// Emits a group that is no contraction.
void emitLoops(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading);

/// Emits a kernel of several parts, such as a softmax, on one block of rows at a time. The
/// temporaries between the parts are only as large as a block.
void emitRowBlocks(const KernelBody &body);

} // namespace rt::codegen::cpu
