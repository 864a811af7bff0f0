#pragma once

#include "engine/memory/allocator.h"
#include "engine/threads/cpu_count.h"
#include "engine/threads/per_process.h"
#include "engine/threads/thread_pool.h"

#include <memory>

struct rt_device {
  const char *name;
};

namespace rt {

/// What a value's `device` may point at for the host's memory, which all contexts have in common.
inline constexpr rt_device kCpuDevice{"cpu"};

/// A context's share of the CPU. Its modules keep it alive.
struct CpuResources {
  std::shared_ptr<Allocator> allocator = std::make_shared<Allocator>();
  PerProcess<ThreadPool> pool;
  int64_t defaultThreads = usableCpuCount();
};

} // namespace rt
