#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rt::lower {

struct ImportStub {
  int64_t slot = 0;
  bool cInterface = false;
  /// Whether a callback may stand for the function.
  bool takesCallback = false;
};

/// The address in a slot of `table`, which is abi::kImportsSymbol.
mlir::Value loadImport(Emitter &emit, mlir::LLVM::GlobalOp table, int64_t slot);

/// Gives a declared function a body that calls what the host has bound to it.
void defineImportStub(mlir::FunctionOpInterface declaration, const ImportStub &stub,
                      mlir::LLVM::GlobalOp table, const mlir::LLVMTypeConverter &converter);

} // namespace rt::lower
