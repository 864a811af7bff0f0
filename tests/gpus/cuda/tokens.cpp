#include "tokens.h"

#include "warp.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace rt::ptx {
namespace {

bool isInWord(unsigned char letter) {
  return std::isalnum(letter) || letter == '_' || letter == '$' || letter == '%' || letter == '.';
}

} // namespace

void Tokens::advance() {
  for (;;) {
    next_ = std::min(text_.find_first_not_of(" \t\r\n", next_), text_.size());
    if (!text_.substr(next_).starts_with("//"))
      break;
    next_ = std::min(text_.find('\n', next_), text_.size());
  }
  const size_t first = next_;
  while (next_ < text_.size() && isInWord(text_[next_]))
    ++next_;
  if (next_ == first && next_ < text_.size())
    ++next_;
  current_ = text_.substr(first, next_ - first);
}

std::string_view Tokens::take() {
  const std::string_view token = current_;
  if (token.empty())
    throw Fault("the text ends too soon");
  advance();
  return token;
}

bool Tokens::takeIf(std::string_view token) {
  if (current_ != token)
    return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!takeIf(token))
    throw Fault("expected '" + std::string(token) + "', found '" + std::string(current_) + "'");
}

bool Tokens::isAtNumber() const {
  return !current_.empty() &&
         (current_ == "-" || std::isdigit(static_cast<unsigned char>(current_[0])));
}

uint64_t Tokens::takeNumber() {
  const bool isNegative = takeIf("-");
  const std::string_view word = take();
  const bool isHexadecimal =
      word.starts_with("0x") || word.starts_with("0f") || word.starts_with("0d");
  const char *end = word.data() + word.size() - (word.ends_with('U') ? 1 : 0);
  uint64_t number = 0;
  const auto [stop, error] =
      std::from_chars(word.data() + (isHexadecimal ? 2 : 0), end, number, isHexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end)
    throw Fault("expected a number, found '" + std::string(word) + "'");
  return isNegative ? -number : number;
}

size_t Tokens::lineNumber() const { return 1 + std::ranges::count(text_.substr(0, next_), '\n'); }

} // namespace rt::ptx
