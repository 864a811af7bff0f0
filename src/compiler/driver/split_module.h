#pragma once

#include <string>
#include <vector>

namespace llvm {
class Module;
} // namespace llvm

namespace rt {

/// Whether the module has enough in its kernels to keep several threads busy.
bool isWorthSplitting(const llvm::Module &module);

/// Moves the kernels to other modules, and returns those as bitcode. The division depends on the
/// module alone, so the artifact is the same on any number of cores.
std::vector<std::string> splitOffKernels(llvm::Module &module);

} // namespace rt
