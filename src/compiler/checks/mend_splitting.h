// Keeps the transforms that split a loop in two, such as `structured.pack`, from changing results.
#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace rt::checks {

/// Call it just before applying any transform op.
void prepareSplitting(mlir::Operation *transform, const mlir::transform::TransformState &state);

} // namespace rt::checks
