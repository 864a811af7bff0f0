#pragma once

#include "hip_library.h"
#include "runtime/backend.h"

#include <cstdio>

namespace rt::backends::rocm {

inline rt_code fail(rt_backend_message *why, rt_code code, const char *text) {
  std::snprintf(why->text, sizeof why->text, "%s", text);
  return code;
}

/// The HIP calls of one backend function. The first failure is the one reported.
class HipCalls {
public:
  explicit HipCalls(rt_backend_message *why) : why_(why) {}

  /// Makes the call unless an earlier one has failed.
  template <typename Function, typename... Arguments>
  void next(const Function &function, Arguments... arguments) {
    if (code_ == RT_OK)
      always(function, arguments...);
  }

  /// For calls that clean up. They name their object, so they work whichever device is current.
  template <typename Function, typename... Arguments>
  void always(const Function &function, Arguments... arguments) {
    HipStatus status = function.address(arguments...);
    if (status == kHipSuccess || code_ != RT_OK)
      return;
    const char *name = HipLibrary::get().errorName(status);
    std::snprintf(why_->text, sizeof why_->text, "%s failed with %s (%d)", function.name,
                  name ? name : "an unknown status", status);
    code_ = status == kHipOutOfMemory ? RT_ERROR_OUT_OF_MEMORY
            : status == kHipNotFound  ? RT_ERROR_NOT_FOUND
                                      : RT_ERROR_DEVICE;
  }

  /// Runs `body` with `device` current. The host may use HIP too, so its choice is put back.
  template <typename Body>
  rt_code on(int device, Body body) {
    const HipLibrary &hip = HipLibrary::get();
    int previous = device;
    next(hip.getDevice, &previous);
    if (previous != device)
      next(hip.setDevice, device);
    bool switched = previous != device && code_ == RT_OK;
    body();
    if (switched)
      always(hip.setDevice, previous);
    return code_;
  }

  rt_code code() const { return code_; }

private:
  rt_backend_message *why_;
  rt_code code_ = RT_OK;
};

} // namespace rt::backends::rocm
