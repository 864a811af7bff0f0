#include "io/json.h"

#include "values/format.h"

#include <bit>
#include <cmath>

namespace rt::cli::json {
namespace {

std::string joined(const std::vector<std::string> &items) {
  std::string list;
  for (const std::string &item : items)
    list += (list.empty() ? "" : ", ") + item;
  return list;
}

/// The length of the character of several bytes that `bytes` starts with, or 0 if it is not valid.
size_t sequenceLength(std::string_view bytes) {
  size_t length = std::countl_one(static_cast<unsigned char>(bytes[0]));
  if (length < 2 || length > 4 || length > bytes.size())
    return 0;
  uint32_t code = bytes[0] & (0x7f >> length);
  for (char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (next & 0x3f);
  }
  uint32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  bool isSurrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least && code <= 0x10ffff && !isSurrogate ? length : 0;
}

std::string scalar(const Element &element, const std::byte *at) {
  if (element.kind == Kind::Bool)
    return boolean(loadInteger(element, at) != 0);
  if (element.kind == Kind::Complex)
    return array({scalar(partOf(element), at), scalar(partOf(element), at + element.size / 2)});
  if (element.kind == Kind::Float && !std::isfinite(loadNumber(element, at).real()))
    return number(loadNumber(element, at).real());
  return formatScalar(element, at);
}

void appendElements(const Array &values, std::span<const int64_t> sizes, size_t &position,
                    std::string &list) {
  if (sizes.empty()) {
    list += scalar(*values.element, values.at(position++));
    return;
  }
  list += '[';
  for (int64_t index = 0; index < sizes.front(); ++index) {
    list += index == 0 ? "" : ", ";
    appendElements(values, sizes.subspan(1), position, list);
  }
  list += ']';
}

} // namespace

std::string text(std::string_view content) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string quoted = "\"";
  while (!content.empty()) {
    auto c = static_cast<unsigned char>(content.front());
    size_t length = c < 0x80 ? 1 : sequenceLength(content);
    if (length == 0)
      quoted += "\\ufffd";
    else if (c == '\n')
      quoted += "\\n";
    else if (c < ' ')
      quoted += {'\\', 'u', '0', '0', kHexDigits[c / 16], kHexDigits[c % 16]};
    else if (c == '"' || c == '\\')
      quoted += {'\\', static_cast<char>(c)};
    else
      quoted += content.substr(0, length);
    content.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + '"';
}

std::string number(double value) {
  if (std::isnan(value))
    return text("NaN");
  if (std::isinf(value))
    return text(value < 0 ? "-Infinity" : "Infinity");
  return printed("%.15g", value);
}

std::string boolean(bool value) { return value ? "true" : "false"; }

std::string array(const std::vector<std::string> &values) { return "[" + joined(values) + "]"; }

std::string object(const Members &members) {
  std::vector<std::string> items;
  items.reserve(members.size());
  for (const auto &[key, value] : members)
    items.push_back(text(key) + ": " + value);
  return "{" + joined(items) + "}";
}

std::string elements(const Array &values) {
  std::string list;
  size_t position = 0;
  appendElements(values,
                 values.isSparse() ? Shape{std::ssize(values.coordinates[0])} : values.shape,
                 position, list);
  return list;
}

std::string integers(const Shape &values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (int64_t value : values)
    items.push_back(value == RT_DYNAMIC ? "null" : std::to_string(value));
  return array(items);
}

} // namespace rt::cli::json
