#pragma once

#include <filesystem>
#include <string>

namespace rt {

/// Bytes that differ between any two builds of a library: its ELF build id or, lacking one, its
/// size and time. Empty if it cannot be read.
std::string readBuildId(const std::filesystem::path &library);

} // namespace rt
