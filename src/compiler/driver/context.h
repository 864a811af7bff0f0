#pragma once

#include "mlir/IR/MLIRContext.h"

#include <memory>

namespace rt {

/// A context with every dialect, extension and LLVM translation loaded, that runs on one thread. It
/// may have served before, but nothing of that shows.
std::unique_ptr<mlir::MLIRContext> takeContext();

/// Keeps a context whose IR is all destroyed for a later compile: making one takes several times as
/// long as a small compile. Frees it instead if it has grown, or holds resources.
void offerContext(std::unique_ptr<mlir::MLIRContext> context, size_t sourceBytes);

} // namespace rt
