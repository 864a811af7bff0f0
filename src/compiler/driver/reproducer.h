// The file that the `reproducer` option names. It is written before each step, since a crash leaves
// no chance to write it after, and removed when the compile succeeds.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt {

class Session;

/// The input as it is, for a crash in the parser.
void writeSourceReproducer(Session &session, llvm::StringRef source);
/// The module and the passes to run on it, for `mlir-opt --run-reproducer`.
void writePassReproducer(Session &session, llvm::StringRef passes, mlir::ModuleOp schedule = {});
void removeReproducer(Session &session);

} // namespace rt
