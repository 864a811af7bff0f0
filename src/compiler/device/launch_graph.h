// Where host code launches kernels, and on what.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt::device {

class LaunchGraph {
public:
  explicit LaunchGraph(mlir::ModuleOp module);

  /// Whether a launch may happen while `op` runs, be it a function, a loop or a call.
  bool launches(mlir::Operation *op) const { return launching_.contains(op); }
  /// The calls of functions that do nothing with their buffers but launch kernels on them.
  llvm::ArrayRef<mlir::Operation *> kernelCalls() const { return kernelCalls_; }
  llvm::SmallVector<mlir::Value> launchedBuffers() const;

private:
  llvm::DenseSet<mlir::Operation *> launching_;
  llvm::SmallVector<mlir::Operation *> kernelCalls_;
};

} // namespace rt::device
