#pragma once

#include "runtime/host.h"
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

using OptionTexts = std::map<std::string, std::string, std::less<>>;

struct CancelRequest {
  rt_cancel_callback callback = nullptr;
  void *userData = nullptr;
};

struct CallLimits {
  int64_t threads = 0; // 0 means every core that the process may use
  uint64_t memory = 0;
  int64_t timeoutMilliseconds = 0; // 0 means none
  CancelRequest cancel;
  /// The address of the host's own stream or queue.
  std::optional<uintptr_t> stream;
};

/// What an `rt_options` holds: only what the host has set.
class Configuration {
public:
  void set(std::string_view key, std::string_view value);
  bool isSet(std::string_view key) const { return settings_.values().contains(key); }

  /// What it sets of the options for compiling and loading.
  const OptionTexts &earlierOptions() const { return earlier_; }

  /// This, with whatever `over` sets in its place.
  Configuration overlaidWith(const Configuration *over) const;
  Options options() const;

  /// The options of a call are parsed ahead, so that passing them costs nothing.
  void applyTo(CallLimits &limits) const {
    limits.threads = threads_.value_or(limits.threads);
    limits.memory = callMemory_.value_or(limits.memory);
    limits.timeoutMilliseconds = timeout_.value_or(limits.timeoutMilliseconds);
    if (cancel.callback)
      limits.cancel = cancel;
    if (setsStream_)
      limits.stream = stream_;
  }

  Bindings bindings;
  rt_text_callback onWarning = nullptr;
  void *warningUserData = nullptr;
  rt_progress_callback onProgress = nullptr;
  void *progressUserData = nullptr;
  CancelRequest cancel;

private:
  OptionSettings settings_;
  OptionTexts earlier_;
  std::optional<int64_t> threads_;
  std::optional<uint64_t> callMemory_;
  std::optional<int64_t> timeout_;
  bool setsStream_ = false;
  std::optional<uintptr_t> stream_;
};

} // namespace rt
