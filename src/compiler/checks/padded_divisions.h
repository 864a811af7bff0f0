#pragma once

#include "mlir/IR/Operation.h"

namespace rt::checks {

/// Makes a linalg op that is about to be padded divide by one in the iterations that padding adds.
void spareDivisionsInPadding(mlir::Operation *op);

} // namespace rt::checks
