#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace rt {

/// Runs LLVM's standard pipeline at `level` (0 to 3). Functions with the attribute kKernelAttr come
/// tiled, vectorized and unrolled, and get only its clean-ups.
void optimizeLlvmModule(llvm::Module &module, llvm::TargetMachine &machine, int64_t level);

/// Passes constants into functions and drops dead arguments, which cannot be done once they are in
/// different modules.
void simplifyCalls(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace rt
