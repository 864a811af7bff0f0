// The compiler's one entry point. It includes no MLIR.
#pragma once

#include "artifact/compile_job.h"

#include <functional>
#include <string_view>

namespace rt {

/// Hears of each step or pass as it starts ("parse", "canonicalize"), so that a crash can name it.
using StepObserver = std::function<void(std::string_view step)>;

/// Any number of threads may compile at once. It needs a stack of kCompileStackSize.
CompileReply compile(const CompileRequest &request, const StepObserver &onStep);

inline constexpr size_t kCompileStackSize = size_t{256} << 20;

} // namespace rt
