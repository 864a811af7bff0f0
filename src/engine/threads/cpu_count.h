#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rt {

/// How many cores the process may use, by its affinity and its control groups' quotas.
int64_t usableCpuCount();

/// The tightest quota, in whole cores, of the groups that `membershipFile` lists and their parents,
/// for control groups of either version mounted under `mountPoint`.
std::optional<int64_t> cgroupCpuLimit(const std::string &membershipFile,
                                      const std::string &mountPoint);

} // namespace rt
