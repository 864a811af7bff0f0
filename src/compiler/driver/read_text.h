#pragma once

#include "mlir/IR/Block.h"

namespace rt {

class Session;

/// Parses text in any common encoding into `block`, without verifying it. `contents` must live as
/// long as the session, and be followed by a null byte.
mlir::LogicalResult readText(Session &session, llvm::StringRef name, llvm::StringRef contents,
                             mlir::Block &block);

} // namespace rt
