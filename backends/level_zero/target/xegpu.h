// Kernels that use Intel's matrix units and block loads, through the `xegpu` dialect.
#pragma once

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::backends::level_zero {

bool isXeGpuOp(mlir::Operation *op);

/// Turns `xegpu` ops, written for one lane or for a whole subgroup, into calls of Intel's builtins.
mlir::LogicalResult lowerXeGpu(mlir::gpu::GPUModuleOp kernels, llvm::StringRef chip);

} // namespace rt::backends::level_zero
