// Small helpers for reading users' text and for quoting it in messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

std::string_view trim(std::string_view text);

/// In single quotes, with control characters escaped, and cut short if it is long.
std::string quote(std::string_view text);

/// "; did you mean 'x'?" if one of `candidates` is close to `word`, or else nothing.
std::string didYouMean(std::string_view word, const std::vector<std::string_view> &candidates);

/// Reads "4096", "32M", "1.5G", "64KiB" or "2 GB". Every suffix is a power of 1024.
std::optional<uint64_t> parseSize(std::string_view text);
/// With the largest suffix that is exact: "32M", "1000".
std::string formatSize(uint64_t bytes);

} // namespace rt
