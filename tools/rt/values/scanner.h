#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace rt::cli {

/// Takes pieces from the front of a text, skipping the white space before each.
class Scanner {
public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::string_view rest() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_;
  }

  bool take(std::string_view expected) {
    if (!rest().starts_with(expected))
      return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  /// All that comes before the first of the characters in `stops`.
  std::string_view takeUntil(std::string_view stops) {
    std::string_view taken = rest();
    taken = taken.substr(0, taken.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// A decimal number with no sign.
  std::optional<int64_t> takeSize() {
    std::string_view text = rest();
    int64_t size = 0;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || text.starts_with('-'))
      return std::nullopt;
    rest_.remove_prefix(end - text.data());
    return size;
  }

private:
  std::string_view rest_;
};

} // namespace rt::cli
