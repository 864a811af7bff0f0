#pragma once

#include <chrono>
#include <string_view>

namespace rt::cli {

/// One line on standard error, if that is a terminal, that says what a long wait is for. It appears
/// after a second, and leaves nothing behind.
class Progress {
public:
  Progress() = default;
  ~Progress() { clear(); }
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;

  void show(std::string_view step);
  void clear();

private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

} // namespace rt::cli
