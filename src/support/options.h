#pragma once

#include "runtime/types.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

/// Every option's value. option_table.cpp gives each its key, phase and help.
struct Options {
  // Compiling.
  std::string pipeline = "default";
  std::string schedule;
  std::string sourceName = "<source>";
  std::string scheduleName = "<schedule>";
  std::vector<std::string> targets; // "cpu:x86-64-v3"; none means this machine
  std::string emulate;              // the engine turns a device's name into its target
  bool strictFp = false;
  bool checks = true;
  int64_t optLevel = 3;
  std::string matrixUnits = "verified";
  bool profile = false;
  bool timePasses = false;
  std::string reproducer;
  std::string probe;
  uint64_t maxSourceSize = uint64_t{16} << 30;
  int64_t maxNesting = 500;
  int64_t maxCompileSeconds = 600;
  uint64_t maxCompileMemory = uint64_t{32} << 30;
  std::string isolation = "process";
  bool cache = true;
  std::string cacheDir;
  uint64_t maxCacheSize = uint64_t{2} << 30;

  // Loading.
  bool load = true;
  std::string device = "cpu";
  std::vector<std::string> backends;
  std::vector<std::string> libraries;
  std::string mpiLibrary;

  // Calling.
  int64_t threads = 0; // 0 means every core that the process may use
  uint64_t maxCallMemory = uint64_t{256} << 30;
  std::string communicator = "world";
  std::string stream;              // the host's own, as an address; empty means one of ours
  int64_t timeoutMilliseconds = 0; // 0 means none
};

/// The options that a user set, as text, each already validated. Layers of them (context, module,
/// call) are applied in turn over the defaults.
class OptionSettings {
public:
  /// Throws an Error for an unknown key or a bad value.
  void set(std::string_view key, std::string_view value);
  void applyTo(Options &options) const;
  const std::map<std::string, std::string, std::less<>> &values() const { return values_; }

private:
  std::map<std::string, std::string, std::less<>> values_;
};

/// Null past the table's end.
const rt_option_info *optionAt(size_t index);
/// `key` must be an option's.
const rt_option_info &infoOf(std::string_view key);

} // namespace rt
