#pragma once

#include "mlir/Pass/Pass.h"

namespace rt::checks {

std::unique_ptr<mlir::Pass> createProtectArgumentsPass();
/// With `afterImport`, it runs only if the first run met ops whose shapes it does not know.
std::unique_ptr<mlir::Pass> createCheckShapesPass(bool afterImport);
std::unique_ptr<mlir::Pass> createExposeAffinePass();
std::unique_ptr<mlir::Pass> createCheckElementsPass();
std::unique_ptr<mlir::Pass> createLowerLinalgPass();
std::unique_ptr<mlir::Pass> createVersionLoopsPass();
std::unique_ptr<mlir::Pass> createUnrollCheckedLoopsPass();

/// Marks the copy of a loop that keeps all its checks, and that rarely runs.
inline constexpr llvm::StringLiteral kFallbackAttr = "rt.fallback";

/// The dialects whose ops a check may be built of.
void registerCheckDialects(mlir::DialectRegistry &registry);

} // namespace rt::checks
