#include "support/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

namespace rt {
namespace {

constexpr std::string_view kSizeSuffixes = "KMGT";

char toUpper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

/// Case, and the choice of '-' or '_', cost nothing. Letters out of order count as one slip.
size_t editDistance(std::string_view a, std::string_view b) {
  if (a != b && std::ranges::is_permutation(a, b))
    return 1;
  auto fold = [](char c) { return c == '-' ? '_' : toUpper(c); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      size_t replaced = diagonal + (fold(letter) == fold(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// The same without dashes at its start, in capitals, and with '_' between its words and around
/// them.
std::string asWords(std::string_view name) {
  std::string words = "_";
  for (char c : name.substr(std::min(name.find_first_not_of('-'), name.size())))
    words += c == '-' ? '_' : toUpper(c);
  return words + "_";
}

/// "func" for "function", "memory" for "max_call_memory", "num_threads" for "threads".
bool isShortenedOrExtended(std::string_view word, std::string_view candidate) {
  constexpr size_t kFewestLetters = 3;
  std::string given = asWords(word), known = asWords(candidate);
  if (std::min(given.size(), known.size()) < kFewestLetters + 2)
    return false;
  return known.starts_with(given.substr(0, given.size() - 1)) ||
         known.find(given) != std::string::npos || given.find(known) != std::string::npos;
}

/// The power of two that "", "B", "M", "MB" or "MiB" stands for.
std::optional<int> shiftOfSuffix(std::string_view text) {
  std::string suffix(text);
  std::ranges::transform(suffix, suffix.begin(), toUpper);
  if (suffix.empty() || suffix == "B")
    return 0;
  size_t position = kSizeSuffixes.find(suffix.front());
  std::string rest = suffix.substr(1);
  if (position == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB"))
    return std::nullopt;
  return 10 * static_cast<int>(position + 1);
}

} // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos)
    return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string quote(std::string_view text) {
  constexpr size_t kMaxLength = 300;
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  size_t length = std::min(text.size(), kMaxLength);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80)
    --length; // never cut a UTF-8 sequence in two
  std::string quoted = "'";
  for (char c : text.substr(0, length)) {
    auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f)
      quoted += {'\\', 'x', kHexDigits[byte / 16], kHexDigits[byte % 16]};
    else
      quoted += c;
  }
  return quoted + (length < text.size() ? "...'" : "'");
}

std::string didYouMean(std::string_view word, const std::vector<std::string_view> &candidates) {
  std::optional<std::string_view> closest;
  size_t bound = std::clamp<size_t>(word.size() / 3, 1, 4) + 1;
  for (std::string_view candidate : candidates) {
    if (word.size() > candidate.size() + bound)
      continue;
    if (size_t distance = editDistance(word, candidate); distance < bound) {
      bound = distance;
      closest = candidate;
    }
  }
  if (!closest) {
    auto gap = [&](std::string_view name) { return std::abs(std::ssize(name) - std::ssize(word)); };
    for (std::string_view candidate : candidates)
      if (isShortenedOrExtended(word, candidate) && (!closest || gap(candidate) < gap(*closest)))
        closest = candidate;
  }
  return closest ? "; did you mean " + quote(*closest) + "?" : "";
}

std::optional<uint64_t> parseSize(std::string_view text) {
  text = trim(text);
  std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  std::optional<int> shift = shiftOfSuffix(trim(text.substr(number.size())));
  if (number.empty() || !shift)
    return std::nullopt;

  const char *end = number.data() + number.size();
  uint64_t whole = 0;
  auto [next, failure] = std::from_chars(number.data(), end, whole);
  if (failure != std::errc() || whole > UINT64_MAX >> *shift)
    return std::nullopt;
  if (next == end)
    return whole << *shift;

  double fraction = 0;
  auto parsed = std::from_chars(next, end, fraction, std::chars_format::fixed);
  if (*shift == 0 || parsed.ec != std::errc() || parsed.ptr != end || fraction >= 1)
    return std::nullopt;
  return (whole << *shift) + static_cast<uint64_t>(std::ldexp(fraction, *shift));
}

std::string formatSize(uint64_t bytes) {
  size_t steps = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && steps < kSizeSuffixes.size(); ++steps)
    bytes /= 1024;
  std::string text = std::to_string(bytes);
  if (steps != 0)
    text += kSizeSuffixes[steps - 1];
  return text;
}

} // namespace rt
