#pragma once

#include "compiler/codegen/generator.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rt::codegen {

/// What a kernel takes from the function around it.
struct KernelOperands {
  /// Memrefs and scalars; constants among them are copied into the kernel.
  llvm::SetVector<mlir::Value> values;
  /// The loop extents of each part.
  llvm::SmallVector<llvm::SmallVector<mlir::OpFoldResult>> extents;

  /// Emits the sizes that it needs at the builder's position.
  static KernelOperands collect(mlir::ImplicitLocOpBuilder &builder, const graph::Kernel &kernel);
};

struct KernelFunction {
  mlir::func::FuncOp function;
  /// For each argument, its position in KernelOperands::values.
  llvm::SmallVector<unsigned> arguments;
  /// If set, a last argument takes the constant at `packedOperand`, packed so.
  std::optional<ConstantLayout> packing;
  unsigned packedOperand = 0;
};

/// Builds a function that is in no module yet.
KernelFunction buildKernelFunction(const graph::Kernel &kernel, const KernelOperands &operands,
                                   const Settings &settings, const Generator &generator,
                                   llvm::function_ref<bool(mlir::Value)> isConstant);

/// Equal for two kernels only if one function serves both.
std::vector<uintptr_t> fingerprintOf(const graph::Kernel &kernel, const KernelOperands &operands,
                                     llvm::function_ref<bool(mlir::Value)> isConstant);

} // namespace rt::codegen
