// Constants as they lie in memory.
#pragma once

#include "support/scattered_bytes.h"

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace rt::lower {

/// Reports, at `loc`, a value whose data is missing, too short or of an unknown form.
mlir::LogicalResult verifyConstant(mlir::ElementsAttr value, mlir::Location loc);

// The rest take only verified values.

int64_t constantSize(mlir::ElementsAttr value);
std::string constantBytes(mlir::ElementsAttr value);
/// The room that a value takes in a pack, up to where the next one starts.
int64_t packedSize(mlir::ElementsAttr value);
/// If `module` owns its constants, the pack refers to them, and they go as it is read.
ScatteredBytes packConstants(mlir::ModuleOp module, llvm::ArrayRef<mlir::Attribute> values);

} // namespace rt::lower
