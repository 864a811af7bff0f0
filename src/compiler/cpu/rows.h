#pragma once

#include "compiler/cpu/pointwise.h"

namespace rt::cpu {

/// The loops with which one part of a kernel walks the rows.
Loops rowLoopsOf(const graph::Kernel &kernel, size_t part);

/// Emits a group that is no contraction.
void emitLoops(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading);

/// Emits a kernel of several parts, such as a softmax, on one block of rows at a time. The
/// temporaries between the parts are only as large as a block.
void emitRowBlocks(Emitter &emit, const graph::Kernel &kernel, llvm::ArrayRef<Formula> parts,
                   llvm::ArrayRef<mlir::Value> temporaries);

} // namespace rt::cpu
