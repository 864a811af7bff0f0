#pragma once

#include "mlir/Pass/Pass.h"

namespace rt::checks {

std::unique_ptr<mlir::Pass> createProtectArgumentsPass();
/// With `afterImport`, it runs only if the first run met ops whose shapes it does not know.
std::unique_ptr<mlir::Pass> createCheckShapesPass(bool afterImport);
std::unique_ptr<mlir::Pass> createExposeAffinePass();
std::unique_ptr<mlir::Pass> createCheckElementsPass();
std::unique_ptr<mlir::Pass> createVersionLoopsPass();

/// The dialects whose ops a check may be built of.
void registerCheckDialects(mlir::DialectRegistry &registry);

} // namespace rt::checks
