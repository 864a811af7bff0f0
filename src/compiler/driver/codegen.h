#pragma once

#include "compiler/driver/cpu_target.h"
#include "compiler/lower/interface.h"

namespace rt {

class Session;

struct CompiledVariant {
  ModuleInterface interface;
  std::vector<std::string> objects;
};

/// Turns the session's fully lowered module into objects. Fails if the compile is to go no
/// further, also because it has dumped `llvm` or `asm`.
mlir::FailureOr<CompiledVariant> generateCode(Session &session, const CpuTarget &target);

} // namespace rt
