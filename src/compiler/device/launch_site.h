#pragma once

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::device {

/// A gpu.launch or a gpu.launch_func.
struct LaunchSite {
  mlir::Operation *op;
  /// The workgroup count and then the workgroup size, three each.
  llvm::SmallVector<mlir::Value, 6> shape;
  llvm::SmallVector<mlir::Value> arguments;
  mlir::Value sharedBytes; // may be null
  bool hasClusters = false;
};

inline constexpr int64_t kMaxWorkgroupThreads = 1024;

/// Replaces the launch with a call of a new function that enqueues `kernel`, the module's
/// `number`th. The analyses of buffers take that function for one of rt-cpu's.
void replaceWithStub(const LaunchSite &site, mlir::gpu::GPUFuncOp kernel, int64_t number,
                     mlir::SymbolTable &symbols);

} // namespace rt::device
