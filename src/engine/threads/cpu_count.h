#pragma once

#include <cstdint>
#include <pthread.h>

namespace rt {

/// How many cores the process may use, by its affinity and its control groups' quotas.
int64_t usableCpuCount();

/// Gives a thread that this one has just started the cores that were counted. It would otherwise
/// inherit this thread's, which may be pinned to one.
void giveProcessAffinity(pthread_t thread);

} // namespace rt
