// A module's interface to the engine: its functions, imports and constants.
#pragma once

#include "artifact/artifact.h"
#include "support/scattered_bytes.h"

#include "mlir/IR/BuiltinOps.h"

namespace rt {

/// Notes each function's signature as the user wrote it. Called once, right after parsing.
mlir::LogicalResult recordSignatures(mlir::ModuleOp module);

struct ModuleInterface {
  std::vector<FunctionInfo> functions;
  std::vector<Import> imports;
  ScatteredBytes constants; // which refer to the context
};

/// Takes the interface out of a fully lowered module, which is then ready to translate to LLVM IR.
mlir::FailureOr<ModuleInterface> takeInterface(mlir::ModuleOp module);

} // namespace rt
