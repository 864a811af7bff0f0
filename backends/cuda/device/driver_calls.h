#pragma once

#include "driver.h"
#include "runtime/backend.h"

namespace rt::backends::cuda {

struct Device {
  int handle = 0;
  /// The primary one, which the CUDA runtime uses too, so that addresses and streams can be shared.
  void *context = nullptr;
};

inline void *contextOf(rt_backend_device *device) {
  return reinterpret_cast<Device *>(device)->context;
}

rt_code fail(rt_backend_message *why, rt_code code, const char *text);

/// The driver calls of one backend function. The first failure is the one reported.
class DriverCalls {
public:
  explicit DriverCalls(rt_backend_message *why) : why_(why) {}

  /// Makes the call unless an earlier one has failed.
  template <typename Function, typename... Arguments>
  bool next(const Function &function, Arguments... arguments) {
    return code_ == RT_OK && note(function.name, function.address(arguments...));
  }

  /// Returns whether `status` is a success.
  bool note(const char *function, Status status);

  /// Runs `body` with `context` current. The host may use CUDA too, so its own is put back.
  template <typename Body>
  rt_code in(void *context, Body body) {
    if (push(context)) {
      body();
      pop();
    }
    return code_;
  }

  /// One call in `context`.
  template <typename Function, typename... Arguments>
  rt_code once(void *context, const Function &function, Arguments... arguments) {
    return in(context, [&] { next(function, arguments...); });
  }

  /// For a call that frees or waits, which nobody will repeat: it is made even after a failure.
  template <typename Function, typename Object>
  rt_code finish(void *context, const Function &function, Object object) {
    const bool isPushed = push(context) || push(context); // NOLINT(misc-redundant-expression)
    note(function.name, function.address(object));
    if (isPushed)
      pop();
    return code_;
  }

  /// Even the last step, putting the host's context back, may fail. Then the object is destroyed.
  template <typename Object, typename Function, typename... Arguments>
  rt_code create(void *context, Object &out, const DriverFunction<Object> &destroy,
                 const Function &make, Arguments... arguments) {
    bool isMade = false;
    in(context, [&] { isMade = next(make, &out, arguments...); });
    return isMade && code_ != RT_OK ? finish(context, destroy, out) : code_;
  }

  rt_code code() const { return code_; }

private:
  bool push(void *context);
  void pop();

  rt_backend_message *why_;
  rt_code code_ = RT_OK;
};

} // namespace rt::backends::cuda
