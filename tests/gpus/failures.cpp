#include "failures.h"

#include "control.h"

using rt::test_gpus::failures;

rt::test_gpus::Failures &rt::test_gpus::failures() {
  static auto *state = new Failures(); // callers may still destroy things while the process exits
  return *state;
}

void rt_test_gpu_fail(const char *function, int64_t nth) { failures().arm(function, nth); }

const char *rt_test_gpu_failed() { return failures().failed(); }
