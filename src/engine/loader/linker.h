#pragma once

#include "engine/loader/debug_symbols.h"
#include "engine/memory/mapping.h"
#include "support/pages.h"

#include <functional>
#include <list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

struct LinkInput {
  std::span<const std::string> objects;
  Bytes constants;
  std::span<void *const> imports;
  /// For abi::kCurrentFrameSymbol.
  void *currentFrame = nullptr;
  /// Whether exceptions may pass through the code. Every throw in the process searches the tables
  /// of all such modules, so the others register none.
  bool unwindable = false;
};

/// A variant in memory and ready to run: its data, code, imports and constants in one mapping.
class Image {
public:
  /// Copies all that it needs. Throws an Error if the objects are wrong.
  explicit Image(const LinkInput &input);
  Image(const Image &) = delete;
  Image &operator=(const Image &) = delete;
  ~Image();

  /// Null if no object defines it.
  void *find(std::string_view symbol) const;
  std::string_view constants() const { return constants_; }
  /// Whether writing to `address` would be a fault because it lies in the code or the constants.
  bool protects(const void *address) const {
    return std::less_equal<const void *>()(firstProtected_, address) &&
           std::less<const void *>()(address, memory_.data() + memory_.size());
  }

private:
  friend class Linker;

  Mapping memory_;
  const char *firstProtected_ = nullptr;
  std::string_view constants_;
  std::map<std::string, void *, std::less<>> symbols_;
  std::vector<void *> unwindTables_;
  std::list<DebugSymbols> debugSymbols_;
};

} // namespace rt
