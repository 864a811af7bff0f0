#include "engine/threads/cgroups.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>
#include <vector>

namespace rt {
namespace {

/// A hierarchy of groups that may have CPU quotas.
struct Mount {
  bool isVersion2;
  /// The group that is seen at `folder`. In a container it is often the container's own.
  std::string group;
  std::string folder;
};

bool listsCpu(const std::string &controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// In mountinfo, a space or a backslash is written as in "\040".
std::string unescaped(std::string path) {
  for (size_t at = 0; at + 3 < path.size(); ++at)
    if (uint8_t code = 0; path[at] == '\\' &&
                          std::from_chars(&path[at + 1], &path[at + 4], code, 8).ec == std::errc())
      path.replace(at, 4, 1, static_cast<char>(code));
  return path;
}

std::vector<Mount> readMounts(const std::string &path) {
  std::vector<Mount> mounts;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos)
      continue;
    std::string skipped, group, folder, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> group >> folder;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    if (type == "cgroup2" || listsCpu(options))
      mounts.push_back(
          {type == "cgroup2", group == "/" ? "" : unescaped(group), unescaped(folder)});
  }
  return mounts;
}

std::optional<int64_t> quotaIn(const std::string &folder, bool isVersion2) {
  int64_t quota = 0; // stays 0 for "max"
  int64_t period = 0;
  if (isVersion2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return (quota - 1) / period + 1;
}

} // namespace

std::optional<int64_t> cgroupCpuLimit(const std::string &processFolder) {
  const std::vector<Mount> mounts = readMounts(processFolder + "/mountinfo");
  std::optional<int64_t> limit;
  std::ifstream membership(processFolder + "/cgroup");
  std::string id, controllers, group;
  while (std::getline(membership, id, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, group)) {
    for (const Mount &mount : mounts) {
      if (!(mount.isVersion2 ? controllers.empty() : listsCpu(controllers)) ||
          !(group + "/").starts_with(mount.group + "/"))
        continue;
      std::string below = group.substr(mount.group.size());
      for (size_t end = below.size(); end != std::string::npos; end = below.rfind('/')) {
        below.resize(end);
        if (auto quota = quotaIn(mount.folder + below, mount.isVersion2))
          limit = std::min(limit.value_or(*quota), *quota);
      }
    }
  }
  return limit;
}

} // namespace rt
