#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rt::ptx {

/// Splits PTX into words (names, numbers, directives and whole opcodes) and single marks. Whatever
/// is not as expected throws a Fault.
class Tokens {
public:
  explicit Tokens(std::string_view text) : text_(text) { advance(); }

  /// Empty at the end.
  std::string_view peek() const { return current_; }
  std::string_view take();
  bool takeIf(std::string_view token);
  void expect(std::string_view token);

  bool isAtNumber() const;
  /// An integer, or the bits of a float.
  uint64_t takeNumber();

  size_t lineNumber() const;

private:
  void advance();

  std::string_view text_, current_;
  size_t next_ = 0;
};

} // namespace rt::ptx
