// Runs code that was written for a GPU on the CPU.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rt::emulate {

std::unique_ptr<mlir::Pass> createNormalizeGpuOpsPass();
/// A step of rt-lower. It leaves no launch and no gpu.module.
mlir::LogicalResult emulateLaunches(mlir::ModuleOp module);

} // namespace rt::emulate
