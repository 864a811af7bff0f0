// The host's side of kernels. Each pass has a file of its own, and does nothing under a CPU target.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt::device {

/// Marks an allocation or a global that a kernel may use.
inline constexpr llvm::StringLiteral kOnDeviceAttr = "rt.on_device";
/// Marks a parallel loop whose iterations must all run on one thread.
inline constexpr llvm::StringLiteral kSerialAttr = "rt.serial";

// These four run in a row, and leave only the launches that stay on the host.
mlir::LogicalResult offloadLaunches(mlir::ModuleOp module);
mlir::LogicalResult recordFaults(mlir::ModuleOp module);
mlir::LogicalResult flattenKernels(mlir::ModuleOp module);
mlir::LogicalResult compileKernels(mlir::ModuleOp module);

/// Before the memory plan.
mlir::LogicalResult markDeviceBuffers(mlir::ModuleOp module);
/// After the entries have been made.
mlir::LogicalResult syncHostUses(mlir::ModuleOp module);

} // namespace rt::device
