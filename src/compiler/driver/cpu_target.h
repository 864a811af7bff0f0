#pragma once

#include "compiler/driver/code_emitter.h"
#include "compiler/settings.h"

#include <memory>
#include <string>
#include <vector>

namespace rt {

class Session;

/// One value of the `target` option.
struct CpuTarget {
  std::shared_ptr<CodeEmitter> emitter;
  CpuModel model;
  /// The instruction sets that generated code may use, by LLVM's names.
  std::vector<std::string> features;
};

/// `name` is "cpu" for this machine, "cpu:aarch64", or "cpu:" and one of LLVM's names for an x86-64
/// or AArch64 processor.
mlir::FailureOr<CpuTarget> createCpuTarget(Session &session, llvm::StringRef name);
bool isCpuTarget(llvm::StringRef name);
/// What every machine of this architecture runs: the host of a GPU.
mlir::FailureOr<CpuTarget> createBaselineTarget(Session &session);

} // namespace rt
