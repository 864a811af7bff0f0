// The text of run-time errors.
#pragma once

#include "mlir/IR/Location.h"

#include <string>

namespace rt::lower {

/// Makes text safe in the format of an `rt.check`.
std::string escapePercents(llvm::StringRef text);
/// "file:line:col: ", or nothing if `loc` names no place.
std::string placeOf(mlir::Location loc);

} // namespace rt::lower
