// What the engine asks of the compiler, and what comes back.
#pragma once

#include "support/options.h"

#include <span>
#include <string>
#include <string_view>

namespace rt {

struct CompileRequest {
  std::string_view source;
  Options options;
  /// If set, stop after this stage and reply with text.
  std::string dumpAfter;
  /// These stay in the engine.
  rt_progress_callback onProgress = nullptr;
  void *progressUserData = nullptr;
  /// The source is its own copy, whose pages may go once they are sent.
  bool isSourceDisposable = false;
  /// The compiler's: the hex strings that were taken out of the source, decoded.
  std::span<const std::string_view> weights{};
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
