#pragma once

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace rt {

/// Canonicalizes the dialects that are left after rt-import.
std::unique_ptr<mlir::Pass> createQuickCanonicalizePass();

} // namespace rt
