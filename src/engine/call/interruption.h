#pragma once

#include "engine/configuration.h"

#include <chrono>

namespace rt {

/// What may stop a call, or a wait, before its end. Those who work for it ask now and then, so it
/// takes no thread.
class Interruption {
public:
  using Clock = std::chrono::steady_clock;
  /// How often a thread should check.
  static constexpr std::chrono::milliseconds kInterval{1};

  /// The time starts now. Whatever stops `outer`, unless that is null, stops this too.
  explicit Interruption(const CallLimits &limits, const Interruption *outer = nullptr)
      : cancel_(limits.cancel), timeout_(limits.timeoutMilliseconds),
        outer_(outer && outer->isPossible() ? outer : nullptr) {
    if (limits.timeoutMilliseconds != 0) [[unlikely]]
      start_ = Clock::now();
  }

  bool isPossible() const { return cancel_.callback || timeout_.count() != 0 || outer_; }
  /// Throws RT_ERROR_CANCELLED if it is time to stop. Any thread may call it.
  void check() const;

private:
  CancelRequest cancel_;
  std::chrono::milliseconds timeout_;
  const Interruption *outer_;
  Clock::time_point start_;
};

} // namespace rt
