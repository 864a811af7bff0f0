// The target halves in backends/, of which CMake generates the list.
#pragma once

#include "compiler/device/target.h"

namespace rt::device {

struct TargetFamily {
  /// Either name may stand before the chip's, as in "rocm:gfx942" and "hsaco:gfx942".
  llvm::StringRef backend;
  llvm::StringRef imageFormat;
  std::vector<llvm::StringRef> chips;
  /// Takes one of `chips`.
  std::unique_ptr<Target> (*create)(llvm::StringRef chip);
};

std::vector<TargetFamily> builtInTargets();

} // namespace rt::device
