// Where the text goes that running code prints.
#pragma once

#include "runtime/host.h"

#include <string>
#include <string_view>

namespace rt {

/// To the log of the host that this thread's call belongs to, or else to the process's stream.
void printText(std::string_view text, rt_log_kind kind = RT_LOG_OUTPUT);

/// Gathers what one thread of a call prints, so that the host's log gets whole lines.
class LineBuffer {
public:
  explicit LineBuffer(const rt_host &host) : host_(host) {}
  LineBuffer(const LineBuffer &) = delete;
  LineBuffer &operator=(const LineBuffer &) = delete;
  ~LineBuffer();

  void add(std::string_view text, rt_log_kind kind);

private:
  void flush();

  const rt_host &host_;
  rt_log_kind kind_ = RT_LOG_OUTPUT;
  std::string line_;
};

} // namespace rt
