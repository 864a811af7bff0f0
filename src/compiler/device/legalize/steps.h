// Reduces kernels to what any GPU's LLVM back end takes. LlvmTarget runs the steps in this order.
#pragma once

#include "compiler/device/llvm_target.h"

#include "mlir/IR/BuiltinOps.h"

namespace rt::legalize {

/// `i32 (i32 primitive, i32, i32)`: stands for each device::Primitive until the target replaces it.
inline constexpr llvm::StringLiteral kPrimitiveFunction = "rt.primitive";
/// Before the number of a device::MatrixElement, it names the function that stands for the matrix
/// instruction. That takes the same number, the count of the words of `a`, and the operands.
inline constexpr llvm::StringLiteral kMatrixFunctionPrefix = "rt.matrix.";

bool isSupported(mlir::Type type, const device::ChipModel &model);
/// Why the steps below cannot handle `op`; nothing if they can.
std::optional<std::string> obstacleIn(mlir::Operation *op, const device::ChipModel &model);

/// An empty module for device code, with those settings of `origin` that bear on it.
mlir::OwningOpRef<mlir::ModuleOp> createDeviceModule(mlir::Operation *origin);

void lowerGpuOps(mlir::ModuleOp module, const device::ChipModel &model);
void lowerMemory(mlir::ModuleOp module, const device::ChipModel &model);
void lowerTileOps(mlir::ModuleOp module);
mlir::LogicalResult expandMath(mlir::ModuleOp module);
void unrollVectors(mlir::ModuleOp module);
void widenArithmetic(mlir::ModuleOp module);
void lowerSizeQueries(mlir::ModuleOp module);
void useStorageTypes(mlir::ModuleOp module);
void scalarize(llvm::Module &module, const device::ChipModel &model);

} // namespace rt::legalize
