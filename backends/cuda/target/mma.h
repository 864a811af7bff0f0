// `mma.sync`, the tensor cores' instruction that every chip since sm_75 has.
#pragma once

#include "compiler/device/llvm_target.h"

namespace rt::backends::cuda {

std::optional<device::MatrixUnit> describeMma(int capability, device::MatrixElement element);

llvm::SmallVector<llvm::Value *> emitMma(llvm::IRBuilder<> &builder, int capability,
                                         const device::MatrixOperands &operands);

} // namespace rt::backends::cuda
