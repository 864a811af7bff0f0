// Keeps upstream's tiling from the cases that it gets wrong without a word.
#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace rt::checks {

/// Call it just before applying any transform op. It reports a tiling that cannot be right.
mlir::LogicalResult prepareTiling(mlir::Operation *transform,
                                  const mlir::transform::TransformState &state);

/// Call it after the op has succeeded.
void finishTiling(mlir::Operation *transform, mlir::Operation *payload);

} // namespace rt::checks
