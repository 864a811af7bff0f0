#pragma once

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace rt {

std::unique_ptr<mlir::Pass> createImportDialectsPass();
std::unique_ptr<mlir::Pass> createImportGlobalsPass();
std::unique_ptr<mlir::Pass> createReduceToCorePass();

} // namespace rt
