#pragma once

#include "mlir/IR/Value.h"

namespace rt {

/// Erases those of the `tensor.insert_slice` ops that build `tensor` which start at the end of a
/// dimension. They insert nothing, and upstream's verifier refuses them.
void dropEmptyInsertions(mlir::Value tensor);

} // namespace rt
