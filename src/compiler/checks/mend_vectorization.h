// Keeps upstream's vectorizer from the cases that it gets wrong without a word.
#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace rt::checks {

/// Call it just before applying any transform op.
void prepareVectorization(mlir::Operation *transform, mlir::transform::TransformState &state);

/// Call it after the op, whatever its outcome.
void finishVectorization(mlir::Operation *transform, mlir::Operation *payload);

} // namespace rt::checks
