#include "engine/threads/cpu_count.h"

#include "support/launcher.h"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <unistd.h>
#include <vector>

namespace rt {
namespace {

int64_t affinityCount() {
  std::vector<cpu_set_t> sets(16); // one holds only 1024 cores
  size_t bytes = sets.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(getpid(), bytes, sets.data()) == 0)
    return CPU_COUNT_S(bytes, sets.data());
  return sysconf(_SC_NPROCESSORS_ONLN);
}

std::optional<int64_t> quotaOf(const std::string &group) {
  int64_t quota = 0; // stays 0 for "max"
  int64_t period = 0;
  if (std::ifstream unified(group + "/cpu.max"); unified) {
    unified >> quota >> period;
  } else {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return (quota - 1) / period + 1;
}

} // namespace

std::optional<int64_t> cgroupCpuLimit(const std::string &membershipFile,
                                      const std::string &mountPoint) {
  std::optional<int64_t> limit;
  std::ifstream membership(membershipFile);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(membership, id, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container sees its own group at the root, so every parent is tried, the root included.
    std::string root = mountPoint + "/" + controllers;
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      if (auto quota = quotaOf(root + path))
        limit = std::min(limit.value_or(*quota), *quota);
    }
  }
  return limit;
}

int64_t usableCpuCount() {
  // Ranks that the launcher has not bound to cores of their own share the machine's.
  int64_t share = sysconf(_SC_NPROCESSORS_ONLN) / std::max(launchedRanksOnThisMachine(), 1);
  int64_t cores = std::max<int64_t>(std::min(affinityCount(), share), 1);
  return std::min(cores, cgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores));
}

} // namespace rt
