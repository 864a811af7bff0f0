// Loops that do the work of one vector op, a lane at a time.
#pragma once

#include "compiler/lower/stack_vectors.h"

namespace rt::lower {

/// `root` is a load, a store, a reduction, a contraction or an insertion, or a `vector.mask` around
/// one. Builds loops before it, and binds its result. False, with nothing done, for any other op.
/// A load leaves its result in `destination`, unless that is null.
bool emitVectorLoops(StackVectors &vectors, mlir::Operation *root, mlir::Value destination);

} // namespace rt::lower
