#pragma once

#include "compiler/settings.h"

#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <string>
#include <vector>

namespace rt {

class Session;

/// One value of the `target` option.
struct CpuTarget {
  std::unique_ptr<llvm::TargetMachine> machine;
  CpuModel model;
  /// The instruction sets that generated code may use, as `llvm::sys::getHostCPUFeatures` names
  /// them.
  std::vector<std::string> features;
};

/// `name` is "cpu" for this machine, or "cpu:" and one of LLVM's names for a processor.
mlir::FailureOr<CpuTarget> createCpuTarget(Session &session, llvm::StringRef name);
/// What every machine of this architecture runs: the host of a GPU.
mlir::FailureOr<CpuTarget> createBaselineTarget(Session &session);

} // namespace rt
