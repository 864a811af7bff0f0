// The state behind control.h's functions, for the Level Zero driver and the OpenCL layer.
#pragma once

#include "failures.h"

#include <atomic>
#include <cstdint>

namespace rt::test_gpus {

struct Controls {
  std::atomic<int64_t> liveObjects, launches, waits, allocations;
};

Controls &controls();

} // namespace rt::test_gpus
