#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace rt::graph {

/// Where a product's factors were widened from f16 or bf16 and then only moved, moves the narrow
/// floats instead and widens them in the product. A GPU's matrix unit takes them as they are.
void narrowFactors(mlir::linalg::GenericOp product);

} // namespace rt::graph
