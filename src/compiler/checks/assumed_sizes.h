#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace rt::checks {

/// Checks in the payload what `transform` is about to assume of its sizes, such as that they are no
/// larger than the `vector_sizes` of a `structured.vectorize`. Call it just before applying each
/// op.
void guardAssumedSizes(mlir::Operation *transform, const mlir::transform::TransformState &state);

} // namespace rt::checks
