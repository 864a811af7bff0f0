#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>
#include <string>

namespace rt {

/// Runs `work`, and returns the reason if LLVM gave up on it with `report_fatal_error`, which would
/// otherwise end the process. No destructor runs in that case: whatever `work` built is leaked, and
/// must not be used. Calls may nest.
std::optional<std::string> catchFatalError(llvm::function_ref<void()> work);

} // namespace rt
