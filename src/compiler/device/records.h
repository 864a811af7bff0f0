// What the passes of this folder note for each other and for the driver.
#pragma once

#include "artifact/artifact.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace rt::device {

/// Marks the gpu.module whose kernels go to the device. A kernel's number is its position there.
inline constexpr llvm::StringLiteral kOffloadedAttr = "rt.offloaded";
/// Marks a kernel's last argument, if that is the address of the abi::DeviceFault.
inline constexpr llvm::StringLiteral kFaultAttr = "rt.fault";
/// On the module: "llvm" or "asm", to get that text in the place of the image.
inline constexpr llvm::StringLiteral kTextFormatAttr = "rt.kernel_text";

/// Null if no kernel goes to the device.
mlir::gpu::GPUModuleOp offloadedKernelsOf(mlir::ModuleOp module);

void noteFaultMessages(mlir::ModuleOp module, llvm::ArrayRef<std::string> messages);
void noteKernels(mlir::ModuleOp module, llvm::ArrayRef<KernelInfo> kernels);
void noteImage(mlir::ModuleOp module, const KernelImage &image);
/// Takes all three out of the module. It has no image format under a CPU target.
DeviceCode takeDeviceCode(mlir::ModuleOp module);

} // namespace rt::device
