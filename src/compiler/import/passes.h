#pragma once

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace rt {

std::unique_ptr<mlir::Pass> createImportDialectsPass();
std::unique_ptr<mlir::Pass> createImportGlobalsPass();
/// With `onlyUnbufferizable`, it keeps every op that One-Shot Bufferize takes.
std::unique_ptr<mlir::Pass> createReduceToCorePass(bool onlyUnbufferizable = false);

} // namespace rt
