#pragma once

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace rt::qdq {

/// Turns quantized contractions into `sum += ext(a) * ext(b)` on bytes, with an i32 sum.
std::unique_ptr<mlir::Pass> createIntegerContractionsPass();

} // namespace rt::qdq
