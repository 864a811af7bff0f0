#include "io/json.h"

#include "values/format.h"

#include <cmath>

namespace rt::cli::json {
namespace {

std::string joined(const std::vector<std::string> &items) {
  std::string list;
  for (const std::string &item : items)
    list += (list.empty() ? "" : ", ") + item;
  return list;
}

} // namespace

std::string text(std::string_view content) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (unsigned char c : content) {
    if (c == '\n')
      quoted += "\\n";
    else if (c < ' ')
      quoted += {'\\', 'u', '0', '0', kHexDigits[c / 16], kHexDigits[c % 16]};
    else if (c == '"' || c == '\\')
      quoted += {'\\', static_cast<char>(c)};
    else
      quoted += static_cast<char>(c);
  }
  return quoted + '"';
}

std::string number(double value) {
  if (std::isnan(value))
    return "null";
  // JSON has no infinity, but readers round these to one.
  if (std::isinf(value))
    return value < 0 ? "-1e999" : "1e999";
  return printed("%.15g", value);
}

std::string boolean(bool value) { return value ? "true" : "false"; }

std::string array(const std::vector<std::string> &values) { return "[" + joined(values) + "]"; }

std::string object(const std::vector<std::pair<std::string_view, std::string>> &members) {
  std::vector<std::string> items;
  items.reserve(members.size());
  for (const auto &[key, value] : members)
    items.push_back(text(key) + ": " + value);
  return "{" + joined(items) + "}";
}

} // namespace rt::cli::json
