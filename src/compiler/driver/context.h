#pragma once

#include "mlir/IR/MLIRContext.h"

#include <memory>

namespace rt {

/// A single-threaded context with every dialect, extension and translation loaded: a dialect that
/// loads inside a pass is a silent race in release builds. Registers all passes on first use.
std::unique_ptr<mlir::MLIRContext> createContext();

} // namespace rt
