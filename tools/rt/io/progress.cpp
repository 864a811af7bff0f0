#include "io/progress.h"

#include "io/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

namespace rt::cli {
namespace {

/// A job in the background must leave the prompt alone.
bool mayDraw() {
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return isCapableTerminal(STDERR_FILENO) && (foreground <= 0 || foreground == getpgrp());
}

} // namespace

void Progress::show(std::string_view step) {
  auto seconds = (std::chrono::steady_clock::now() - start_) / std::chrono::seconds(1);
  if (seconds == 0 || !mayDraw())
    return;
  std::string line = "rt: compiling, " + std::to_string(seconds) + " s: " + std::string(step);
  // A line that wraps could not be erased.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    line = line.substr(0, size.ws_col - 1);
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
  shown_ = true;
}

void Progress::clear() {
  if (shown_)
    std::fputs("\r\033[K", stderr);
  shown_ = false;
}

} // namespace rt::cli
