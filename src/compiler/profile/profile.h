// What the `profile` option adds to a program, and the names that profilers and debuggers see.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt::profile {

/// On the outermost module, if the option is on.
inline constexpr const char *kProfileAttr = "rt.profile";

bool isOn(mlir::Operation *op);

/// If the option is on, times `call`, which does the work of the linalg `ops`. Those of their
/// buffers that are not among `operands` never reach memory.
void timeKernel(mlir::Operation *call, llvm::ArrayRef<mlir::Operation *> ops,
                llvm::ArrayRef<mlir::Value> operands);

/// Times one op, with its work if that can be counted.
void timeOp(mlir::Operation *op, llvm::StringRef name);

/// The step of rt-lower that times the work outside kernels, and numbers all timers.
mlir::LogicalResult placeTimers(mlir::ModuleOp module);

/// The step of rt-lower that names each kernel for its kind and its source line.
mlir::LogicalResult nameKernels(mlir::ModuleOp module);

/// "contraction", of a kernel whose symbol is "rt.contraction_3".
llvm::StringRef kindOfKernel(llvm::StringRef symbol);

} // namespace rt::profile
