#pragma once

#include "compiler/compile.h"

namespace rt {

/// Runs compile() on a thread of its own, with the stack that it needs and the default
/// floating-point mode, and waits for it.
CompileReply compileOnOwnThread(const CompileRequest &request, const StepObserver &onStep);

} // namespace rt
