#pragma once

#include "engine/threads/thread_pool.h"
#include "runtime/host.h"

namespace rt {

/// As ThreadPool::run, by the host's parallel-for. It passes on what a seat throws.
void runOnHostThreads(const rt_host &host, ThreadPool::Job &job, int64_t seats);

} // namespace rt
