// Attention is a product, a softmax over its rows, and a product with the result. Run a block of
// rows at a time, it never holds all of its scores.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace rt::graph {

/// Whether `op` is the step of a softmax that takes exponentials.
bool exponentiates(mlir::linalg::GenericOp op);

/// If `last` is the second product of an attention on tensors, moves the rest down to it.
void gatherAttention(mlir::linalg::GenericOp last);

} // namespace rt::graph
