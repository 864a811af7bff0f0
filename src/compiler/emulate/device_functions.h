// The functions and globals that kernels use.
#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rt::emulate {

/// Moves all but the kernels out of each gpu.module, as private symbols of `module`.
void moveDeviceSymbolsOut(mlir::ModuleOp module);

/// Copies a function's or a kernel's body to the insertion point, and gives what it returns.
llvm::SmallVector<mlir::Value> inlineBody(lower::Emitter &emit, mlir::Region &body,
                                          mlir::ValueRange arguments, mlir::TypeRange results);

/// Inlines the functions that must know their thread or their workgroup. Others stay calls.
class DeviceInliner {
public:
  explicit DeviceInliner(mlir::ModuleOp module);

  mlir::LogicalResult inlineInto(mlir::Operation *root);
  /// Whether `root`, or a function that it calls, has a gpu.printf.
  bool prints(mlir::Operation *root) const;

private:
  mlir::SymbolTable symbols_;
  llvm::DenseSet<mlir::Operation *> needThread_;
  llvm::DenseSet<mlir::Operation *> printing_;
  llvm::SmallVector<mlir::Operation *> beingInlined_;
};

} // namespace rt::emulate
