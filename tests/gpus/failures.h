// The failure that rt_test_gpu_fail has asked for. Each test GPU links a copy of its own.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>

namespace rt::test_gpus {

class Failures {
public:
  void arm(const char *function, int64_t nth) {
    std::lock_guard lock(mutex_);
    function_ = function ? function : "";
    remaining_ = nth;
    failed_ = nullptr;
  }

  /// Counts one call. `function` must be a literal.
  bool strikes(const char *function) {
    std::lock_guard lock(mutex_);
    if (remaining_ == 0 || (!function_.empty() && function_ != function))
      return false;
    if (--remaining_ != 0)
      return false;
    failed_ = function;
    return true;
  }

  const char *failed() {
    std::lock_guard lock(mutex_);
    return failed_;
  }

private:
  std::mutex mutex_;
  std::string function_;
  int64_t remaining_ = 0;
  const char *failed_ = nullptr;
};

Failures &failures();

} // namespace rt::test_gpus
