#include "engine/host/output.h"

#include "engine/call/frame.h"

#include <cstdio>

namespace rt {

static constexpr size_t kLongestLine = size_t{64} << 10;

void printText(std::string_view text, rt_log_kind kind) {
  Frame *frame = threadState().frame;
  const Host *host = frame ? frame->call.function.module->cpu().host.get() : nullptr;
  if (host && host->table.log) {
    if (!frame->printed)
      frame->printed = std::make_unique<LineBuffer>(host->table);
    return frame->printed->add(text, kind);
  }
  std::FILE *stream = kind == RT_LOG_OUTPUT ? stdout : stderr;
  std::fwrite(text.data(), 1, text.size(), stream);
  // So that lines keep their place among what the host prints by other means.
  if (text.ends_with('\n'))
    std::fflush(stream);
}

LineBuffer::~LineBuffer() {
  try {
    flush();
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the call has its outcome
  }
}

void LineBuffer::add(std::string_view text, rt_log_kind kind) {
  if (kind != kind_)
    flush();
  kind_ = kind;
  while (!text.empty()) {
    size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    line_ += text.substr(0, length);
    text.remove_prefix(length);
    if (line_.ends_with('\n') || line_.size() > kLongestLine)
      flush();
  }
}

void LineBuffer::flush() {
  if (line_.empty())
    return;
  std::string line = std::exchange(line_, {});
  DefaultFloatMode restoredIfChanged;
  host_.log(host_.user_data, kind_, line.c_str(), line.size());
}

} // namespace rt
