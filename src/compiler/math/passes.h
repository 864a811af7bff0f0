#pragma once

#include "mlir/Pass/Pass.h"

namespace rt::numerics {

std::unique_ptr<mlir::Pass> createExpandMinifloatsPass();
std::unique_ptr<mlir::Pass> createExpandComplexPass();
std::unique_ptr<mlir::Pass> createExpandMathPass();
std::unique_ptr<mlir::Pass> createExpandArithPass();

} // namespace rt::numerics
