// Loops in which every point stands alone: elementwise kernels, and the end of a contraction.
#pragma once

#include "compiler/codegen/formula.h"
#include "compiler/cpu/tasks.h"

namespace rt::codegen::cpu {

/// Runs `body` over `loops` on this thread, in vectors along the last. Inputs that are contiguous
/// along another loop are transposed block by block on their way in.
void forEachVector(Emitter &emit, const LoopNest &nest, llvm::ArrayRef<unsigned> loops,
                   int64_t width, llvm::function_ref<void(const Point &)> body);

/// The same with no transposing, so it reads nothing that `body` does not.
void forEachVectorInPlace(Emitter &emit, const LoopNest &nest, llvm::ArrayRef<unsigned> loops,
                          int64_t width, llvm::function_ref<void(const Point &)> body);

/// Emits a group that does not reduce.
void emitMap(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading);

/// Emits it for the first and the last iterations of each loop only, as many as `widths` pairs say.
void emitBorders(Emitter &emit, const Formula &formula, llvm::ArrayRef<int64_t> widths);

} // namespace rt::codegen::cpu
