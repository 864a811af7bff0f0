#include "control_state.h"

#include "control.h"

#include <string_view>

using rt::test_gpus::controls;

rt::test_gpus::Controls &rt::test_gpus::controls() {
  static auto *state = new Controls(); // callers may still destroy things while the process exits
  return *state;
}

int64_t rt_test_gpu_counter(const char *name) {
  const std::string_view counter = name;
  if (counter == "live_objects")
    return controls().liveObjects;
  if (counter == "launches")
    return controls().launches;
  if (counter == "allocations")
    return controls().allocations;
  return counter == "waits" ? controls().waits.load() : -1;
}
