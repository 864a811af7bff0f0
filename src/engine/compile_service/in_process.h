#pragma once

#include "artifact/compile_job.h"
#include "engine/compile_service/installation.h"

namespace rt {

/// Loads the compiler library into this process, for good, and compiles with it. Throws an Error if
/// it cannot be loaded.
CompileReply compileInProcess(const CompilerLibrary &library, const CompileRequest &request);

} // namespace rt
