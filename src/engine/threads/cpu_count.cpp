#include "engine/threads/cpu_count.h"

#include "engine/threads/cgroups.h"
#include "support/launcher.h"

#include <algorithm>
#include <array>
#include <sched.h>
#include <unistd.h>

namespace rt {
namespace {

struct Affinity {
  explicit Affinity(pid_t thread)
      : isKnown(sched_getaffinity(thread, sizeof sets, sets.data()) == 0) {}

  std::array<cpu_set_t, 16> sets{}; // one holds only 1024 cores
  bool isKnown;
};

} // namespace

int64_t usableCpuCount() {
  const int64_t online = sysconf(_SC_NPROCESSORS_ONLN);
  // Ranks that the launcher has not bound to cores of their own share the machine's.
  int64_t cores = online / std::max(launchedRanksOnThisMachine(), 1);
  if (const Affinity process(getpid()); process.isKnown)
    cores = std::min<int64_t>(cores, CPU_COUNT_S(sizeof process.sets, process.sets.data()));
  return std::max<int64_t>(std::min(cores, cgroupCpuLimit().value_or(cores)), 1);
}

void giveProcessAffinity(pthread_t thread) {
  const Affinity process(getpid()), own(0);
  if (process.isKnown && !CPU_EQUAL_S(sizeof own.sets, own.sets.data(), process.sets.data()))
    pthread_setaffinity_np(thread, sizeof process.sets, process.sets.data());
}

} // namespace rt
