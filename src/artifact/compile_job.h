// What the engine asks of the compiler, and what comes back.
#pragma once

#include "support/options.h"

#include <string>

namespace rt {

struct CompileRequest {
  std::string source;
  Options options;
  /// If set, stop after this stage and reply with text.
  std::string dumpAfter;
  /// These stay in the engine.
  rt_progress_callback onProgress = nullptr;
  void *progressUserData = nullptr;
};

struct CompileReply {
  rt_code code = RT_OK;
  std::string error;
  std::string output; // an artifact's bytes, or the dump
  std::vector<std::string> warnings;
  /// False if the output depends on more than the request, such as a file that a pass read.
  bool cacheable = true;
};

} // namespace rt
