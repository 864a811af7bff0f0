#pragma once

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/SymbolTable.h"

namespace rt::lower {

/// Defines `plain`, which has the C convention, by `framed`. After a failure it returns zero, and
/// leaves the status in the thread's frame for the next framed caller to find.
mlir::LogicalResult definePlainWrapper(mlir::LLVM::LLVMFuncOp plain, mlir::LLVM::LLVMFuncOp framed,
                                       mlir::SymbolTable &symbols);

} // namespace rt::lower
