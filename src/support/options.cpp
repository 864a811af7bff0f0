// Turns options' text into values, and values into text.
#include "support/options.h"

#include "support/error.h"
#include "support/option_table.h"
#include "support/text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace rt {
namespace {

const OptionRow &findRow(std::string_view key) {
  auto row = std::ranges::find_if(optionTable(), [&](const auto &row) { return key == row.key; });
  if (row != optionTable().end())
    return *row;
  std::vector<std::string_view> keys;
  for (const OptionRow &known : optionTable())
    keys.emplace_back(known.key);
  throw Error(RT_ERROR_INVALID_ARGUMENT, "unknown option " + quote(key) + didYouMean(key, keys));
}

[[noreturn]] void reject(const OptionRow &row, const std::string &expected, std::string_view text,
                         const std::string &hint = {}) {
  throw Error(RT_ERROR_INVALID_ARGUMENT, "option " + quote(row.key) + ": expected " + expected +
                                             ", got " + quote(text) + hint);
}

std::vector<std::string_view> splitAtCommas(std::string_view text) {
  std::vector<std::string_view> items;
  while (!text.empty()) {
    size_t length = std::min(text.find(','), text.size());
    if (std::string_view item = trim(text.substr(0, length)); !item.empty())
      items.push_back(item);
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return items;
}

void parse(const OptionRow &row, std::string_view text, bool &value) {
  constexpr std::array kTrue{"true", "True", "TRUE", "1", "on", "ON", "yes"};
  constexpr std::array kFalse{"false", "False", "FALSE", "0", "off", "OFF", "no"};
  auto matches = [&](const char *spelling) { return trim(text) == spelling; };
  value = std::ranges::any_of(kTrue, matches);
  if (!value && std::ranges::none_of(kFalse, matches))
    reject(row, "true or false", text);
}

void parse(const OptionRow &row, std::string_view text, int64_t &value) {
  std::string_view digits = trim(text);
  const char *end = digits.data() + digits.size();
  auto [next, failure] = std::from_chars(digits.data(), end, value);
  if (failure != std::errc() || next != end || value < row.minimum || value > row.maximum)
    reject(row,
           "an integer from " + std::to_string(row.minimum) + " to " + std::to_string(row.maximum),
           text);
}

void parse(const OptionRow &row, std::string_view text, uint64_t &value) {
  std::optional<uint64_t> size = parseSize(text);
  if (!size)
    reject(row, "a size in bytes, such as 4096, 32M or 2G", text);
  value = *size;
}

void parse(const OptionRow &row, std::string_view text, std::string &value) {
  if (row.choices) {
    std::vector<std::string_view> choices = splitAtCommas(row.choices);
    if (std::ranges::find(choices, text) == choices.end()) {
      std::string expected;
      for (std::string_view choice : choices)
        expected += (expected.empty() ? "" : " or ") + quote(choice);
      reject(row, expected, text, didYouMean(text, choices));
    }
  }
  value = text;
}

void parse(const OptionRow &, std::string_view text, std::vector<std::string> &value) {
  std::vector<std::string_view> items = splitAtCommas(text);
  value.assign(items.begin(), items.end());
}

void assign(const OptionRow &row, std::string_view text, Options &options) {
  if (!row.binary && text.find('\0') != std::string_view::npos)
    reject(row, "text with no zero byte", text);
  std::visit([&](auto member) { parse(row, text, options.*member); }, row.member);
}

struct Description {
  const char *type;
  std::string value;
};

Description describe(bool value) { return {"bool", value ? "true" : "false"}; }
Description describe(int64_t value) { return {"integer", std::to_string(value)}; }
Description describe(uint64_t value) { return {"size", formatSize(value)}; }
Description describe(const std::string &value) { return {"text", value}; }
Description describe(const std::vector<std::string> &items) {
  std::string joined;
  for (const std::string &item : items)
    joined += (joined.empty() ? "" : ",") + item;
  return {"list", joined};
}

/// The table as the C ABI shows it. The defaults are those of `Options` itself.
class PublicTable {
public:
  PublicTable() {
    constexpr std::array kPhaseNames{"compile", "load", "call"};
    const Options defaults;
    descriptions_.reserve(optionTable().size()); // the rows point into it
    for (const OptionRow &row : optionTable()) {
      const Description &description = descriptions_.emplace_back(
          std::visit([&](auto member) { return describe(defaults.*member); }, row.member));
      rows_.push_back({row.key, kPhaseNames[static_cast<size_t>(row.phase)], description.type,
                       description.value.c_str(), row.help});
    }
  }

  const rt_option_info *at(size_t index) const {
    return index < rows_.size() ? &rows_[index] : nullptr;
  }

private:
  std::vector<Description> descriptions_;
  std::vector<rt_option_info> rows_;
};

} // namespace

void OptionSettings::set(std::string_view key, std::string_view value) {
  Options trial;
  assign(findRow(key), value, trial);
  values_.insert_or_assign(std::string(key), std::string(value));
}

void OptionSettings::applyTo(Options &options) const {
  for (const auto &[key, value] : values_)
    assign(findRow(key), value, options);
}

const rt_option_info *optionAt(size_t index) {
  static const PublicTable table;
  return table.at(index);
}

const rt_option_info &infoOf(std::string_view key) {
  size_t index = 0;
  while (optionAt(index)->key != key)
    ++index;
  return *optionAt(index);
}

} // namespace rt
