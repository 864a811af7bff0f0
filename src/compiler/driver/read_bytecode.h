#pragma once

#include "mlir/IR/Block.h"

namespace rt {

class Session;

/// Reads bytecode into `block`, without verifying it.
mlir::LogicalResult readBytecode(Session &session, llvm::StringRef name, llvm::StringRef contents,
                                 mlir::Block &block);

} // namespace rt
