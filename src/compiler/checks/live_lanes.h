#pragma once

#include "mlir/IR/Builders.h"

namespace rt::checks {

/// Which lanes of an elementwise op's operands hold data, rather than what a masked or padded read
/// filled them with. A vector of i1, or null if all do.
mlir::Value liveLanes(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);

} // namespace rt::checks
