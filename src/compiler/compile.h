// The compiler's one entry point. It includes no MLIR.
#pragma once

#include "artifact/compile_job.h"
#include "support/scattered_bytes.h"

#include <functional>
#include <string_view>

namespace rt {

/// Hears of each step or pass as it starts ("parse", "canonicalize"), so that a crash can name it.
using StepObserver = std::function<void(std::string_view step)>;

/// Takes the artifact or the dump, whose bytes last only until it returns.
using OutputSink = std::function<void(const ScatteredBytes &output)>;

/// Any number of threads may compile at once. It needs a stack of kCompileStackSize. The output
/// goes to `onOutput` and not into the reply, so that weights are read from where the passes left
/// them.
CompileReply compile(const CompileRequest &request, const StepObserver &onStep,
                     const OutputSink &onOutput);

inline constexpr size_t kCompileStackSize = size_t{256} << 20;

} // namespace rt
