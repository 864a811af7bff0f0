#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rt {

/// The tightest CPU quota, in whole cores, of a process's control groups and their parents, of
/// either version. `processFolder` is where its `cgroup` and `mountinfo` files are.
std::optional<int64_t> cgroupCpuLimit(const std::string &processFolder = "/proc/self");

} // namespace rt
