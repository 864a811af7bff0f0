#pragma once

#include "mlir/IR/BuiltinAttributes.h"

#include <optional>

namespace rt::graph {

/// The row-major bytes of a dense or resource constant of whole-byte integers or floats. Nothing
/// for a splat, and for a blob that is missing or too short.
std::optional<llvm::ArrayRef<char>> rawDataOf(mlir::Attribute constant);

} // namespace rt::graph
