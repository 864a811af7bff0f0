#pragma once

#include "artifact/compile_job.h"

#include <string>
#include <string_view>

namespace rt {

inline constexpr size_t kCacheKeyLength = 64;

/// A hash, in hex digits, of all that decides a compile's output: the source, the options that
/// shape it (the schedule and the targets among them), this machine's CPU, and the compiler's
/// build.
std::string cacheKey(const CompileRequest &request, std::string_view compilerBuildId);

} // namespace rt
