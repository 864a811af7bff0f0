// MFMA on the chips of the gfx9 family, and WMMA on the later ones.
#pragma once

#include "compiler/device/llvm_target.h"

namespace rt::backends::rocm {

std::optional<device::MatrixUnit> matrixUnitOf(llvm::StringRef chip, device::MatrixElement element);
llvm::SmallVector<llvm::Value *> emitMatrixInstruction(llvm::IRBuilder<> &builder,
                                                       llvm::StringRef chip,
                                                       const device::MatrixOperands &operands);

} // namespace rt::backends::rocm
