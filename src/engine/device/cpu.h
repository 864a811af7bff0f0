#pragma once

#include "engine/memory/allocator.h"
#include "engine/threads/cpu_count.h"
#include "engine/threads/host_threads.h"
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
  /// Only before anything has used them.
  void useHost(const std::shared_ptr<const Host> &given) {
    host = given;
    allocator = std::make_shared<Allocator>(given);
    if (host->table.thread_count != 0)
      defaultThreads = static_cast<int64_t>(host->table.thread_count);
  }

  /// On the host's threads, or else the pool's.
  void run(ThreadPool::Job &job, int64_t seats) {
    if (host && host->table.parallel_for)
      return runOnHostThreads(host->table, job, seats);
    pool.get().run(job, seats);
  }

  /// Null unless the host gave a table.
  std::shared_ptr<const Host> host;
  std::shared_ptr<Allocator> allocator = std::make_shared<Allocator>();
  PerProcess<ThreadPool> pool;
  int64_t defaultThreads = usableCpuCount();
};

} // namespace rt
