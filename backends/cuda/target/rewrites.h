// What a kernel's LLVM IR needs before the NVPTX back end gives it the meaning that it has on other
// devices. Each has a file.
#pragma once

#include "../ptx_image.h"

#include "llvm/IR/Function.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

namespace rt::backends::cuda {

void orderAtomics(llvm::Function &kernel);
void expandFloatRemainders(llvm::Function &kernel);
void narrowShuffleMasks(llvm::Function &kernel, llvm::TargetMachine &machine);
llvm::Error placeWorkgroupMemory(llvm::Function &kernel, const Chip &chip);

} // namespace rt::backends::cuda
