#pragma once

#include "compiler/driver/read_weights.h"

#include "mlir/IR/BuiltinOps.h"

namespace rt {

class Session;

/// A parsed file: its transform ops, and the rest.
struct ParsedFile {
  mlir::OwningOpRef<mlir::ModuleOp> payload;
  /// Null if the file holds none.
  mlir::OwningOpRef<mlir::ModuleOp> schedule;
};

/// Refuses an input that is larger than max_source_size.
mlir::LogicalResult checkSourceSize(Session &session, llvm::StringRef name, uint64_t bytes);

/// Parses and verifies text or bytecode, in any form that people save it and from any MLIR version
/// that we bridge. `contents` must live as long as the session, and be followed by a null byte.
mlir::FailureOr<ParsedFile> parseFile(Session &session, llvm::StringRef name,
                                      llvm::StringRef contents, Weights weights = {});

} // namespace rt
