// What the rest of the compiler needs to know of sparse tensors.
#pragma once

#include "artifact/artifact.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

#include <optional>

namespace rt::sparse {

/// On a public function: its type as written, if that has a sparse tensor.
inline constexpr llvm::StringLiteral kSignatureAttr = "rt.sparse_signature";

void registerOps(mlir::MLIRContext &context);
void markSignatures(mlir::ModuleOp module);

/// Leaves no sparse tensor: each becomes its dynamic sizes and its arrays.
std::unique_ptr<mlir::Pass> createSparsifyPass();

/// Of a sparse tensor that the engine can hold.
std::optional<SparseEncoding> encodingOf(mlir::Type type);
/// The types that stand for one: itself, unless it has such an encoding.
llvm::SmallVector<mlir::Type> flatTypesOf(mlir::Type type);
mlir::FunctionType flatTypeOf(mlir::FunctionType type);

/// Puts the parameters of a function that was `written` with sparse tensors together again.
void regroup(Signature &flat, mlir::FunctionType written);

/// The options with which to run a pass that the user has named.
std::string adjustOptions(llvm::StringRef pass, llvm::StringRef options);
/// Whether that pass must not see linalg ops on sparse tensors.
bool dropsEncodings(llvm::StringRef pass);
/// Runs `passes` on the module while those ops are set aside.
std::unique_ptr<mlir::Pass> createHideSparseOpsPass(mlir::OpPassManager passes);

} // namespace rt::sparse
