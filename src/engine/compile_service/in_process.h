#pragma once

#include "artifact/compile_job.h"

#include <filesystem>

namespace rt {

/// Loads the compiler library into this process, for good, and compiles with it. Throws an Error if
/// it cannot be loaded.
CompileReply compileInProcess(const std::filesystem::path &library, const CompileRequest &request);

} // namespace rt
