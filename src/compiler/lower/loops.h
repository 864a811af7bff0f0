#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rt::lower {

/// Replaces the loop with one that carries its counter first.
mlir::scf::WhileOp toWhile(mlir::scf::ForOp loop);

} // namespace rt::lower
