// Calls that return before their device has finished.
#pragma once

#include "engine/module.h"

#include <span>

namespace rt {

struct Submission;

/// What an `rt_pending` is. It may outlive its module, whose end has then waited for it.
struct Pending {
  /// As `rt_enqueue`. `options` may be null, here and below.
  static std::unique_ptr<Pending> enqueue(const Function &function, std::span<rt_value> args,
                                          std::span<rt_value> results,
                                          const Configuration *options);
  /// For the device's part of a call: the Pending that it is to fill in, or null if it must wait.
  /// Calls that its host functions make get null.
  static Pending *claim();

  // Both throw the call's failure once it is done.

  bool poll() const;
  void wait(const Configuration *options) const;

  std::shared_ptr<Device> device;
  /// Null if the call was over when it returned.
  std::shared_ptr<Submission> submission;
  /// The defaults of a wait.
  CallLimits limits;
};

} // namespace rt
