#include "engine/threads/per_process.h"

#include <pthread.h>

namespace rt {

std::atomic<uint32_t> forkGeneration = 0;

[[gnu::constructor]] static void countForks() {
  pthread_atfork(nullptr, nullptr, [] { forkGeneration.fetch_add(1, std::memory_order_relaxed); });
}

} // namespace rt
