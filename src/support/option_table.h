// The one table of options. It feeds the C ABI, the command line, Python, the docs and the cache.
#pragma once

#include "support/options.h"

#include <span>
#include <variant>

namespace rt {

enum class OptionPhase : uint8_t { Compile, Load, Call };

struct OptionRow {
  /// The member's type is the option's: uint64_t is a size in bytes.
  using Member = std::variant<bool Options::*, int64_t Options::*, uint64_t Options::*,
                              std::string Options::*, std::vector<std::string> Options::*>;

  const char *key = nullptr;
  OptionPhase phase = OptionPhase::Compile;
  Member member;
  const char *help = nullptr;
  /// It can change what the compiler replies, so it is part of the cache's key.
  bool shapesOutput = false;
  /// An integer's range.
  int64_t minimum = 0;
  int64_t maximum = INT32_MAX;
  /// If set, the only values of a text, separated by commas.
  const char *choices = nullptr;
  /// A text that may hold zero bytes.
  bool binary = false;
};

std::span<const OptionRow> optionTable();

} // namespace rt
