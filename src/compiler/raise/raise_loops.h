#pragma once

#include "mlir/IR/Operation.h"

namespace rt::raising {

/// Gives the host's plain loop nests in `op` a twin made of linalg ops, where that is sound.
void raiseLoops(mlir::Operation *op);

} // namespace rt::raising
