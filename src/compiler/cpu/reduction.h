#pragma once

#include "compiler/cpu/pointwise.h"

namespace rt::codegen::cpu {

/// Emits any group that reduces: sums and maxima, pooling, depthwise convolutions, matrix-vector
/// products, argmax. The lanes lie along the loop in which its largest input is contiguous.
void emitReduction(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading);

} // namespace rt::codegen::cpu
