#pragma once

#include "compiler/lower/emitter.h"

namespace rt::lower {

/// What the functions of a module share while the frame is threaded through them.
struct FramedModule {
  explicit FramedModule(mlir::ModuleOp module) : symbols(module) {}

  mlir::SymbolTable symbols;
  /// The functions that take a frame and return a status, by the name that calls have for them.
  llvm::DenseMap<mlir::StringAttr, mlir::LLVM::LLVMFuncOp> framed;
  llvm::StringMap<mlir::LLVM::GlobalOp> texts;
};

/// Rewrites the body of a function whose type already has the frame and the status.
void rewriteFramedBody(mlir::LLVM::LLVMFuncOp function, FramedModule &module);

/// The status in what a framed function returned.
mlir::Value statusOf(Emitter &emit, mlir::Value returned);

} // namespace rt::lower
