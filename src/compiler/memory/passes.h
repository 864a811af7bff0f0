#pragma once

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace rt {

std::unique_ptr<mlir::Pass> createBufferizePass();

} // namespace rt
