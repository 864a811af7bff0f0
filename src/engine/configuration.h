#pragma once

#include "runtime/runtime.h"
#include "support/options.h"

#include <map>
#include <memory>
#include <optional>
#include <string>

namespace rt {

/// What the host gave for an import: an address, or a callback.
struct Binding {
  void *address = nullptr;
  rt_host_callback callback = nullptr;
  /// Its deleter is the host's.
  std::shared_ptr<void> userData;
};

using Bindings = std::map<std::string, Binding, std::less<>>;

struct CallLimits {
  int64_t threads = 0; // 0 means every core that the process may use
  uint64_t memory = 0;
};

/// What an `rt_options` holds: only what the host has set.
class Configuration {
public:
  void set(std::string_view key, std::string_view value);
  bool isSet(std::string_view key) const { return settings_.values().contains(key); }

  /// This, with whatever `over` sets in its place.
  Configuration overlaidWith(const Configuration *over) const;
  Options options() const;

  /// The options of a call are parsed ahead, so that passing them costs nothing.
  void applyTo(CallLimits &limits) const {
    limits.threads = threads_.value_or(limits.threads);
    limits.memory = callMemory_.value_or(limits.memory);
  }

  Bindings bindings;
  rt_text_callback onWarning = nullptr;
  void *warningUserData = nullptr;
  rt_progress_callback onProgress = nullptr;
  void *progressUserData = nullptr;

private:
  OptionSettings settings_;
  std::optional<int64_t> threads_;
  std::optional<uint64_t> callMemory_;
};

} // namespace rt
