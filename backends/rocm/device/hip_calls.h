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
    note(function.name, function.address(arguments...));
  }

  void note(const char *function, HipStatus status) {
    if (status == kHipSuccess)
      return;
    // HIP 7 keeps a failure until it is asked for, so the host would take ours for one of its own.
    HipLibrary::get().getLastError.address();
    if (code_ != RT_OK)
      return;
    const char *name = HipLibrary::get().errorName(status);
    std::snprintf(why_->text, sizeof why_->text, "%s failed with %s (%d)", function,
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

inline const HipLibrary &hip() { return HipLibrary::get(); }

/// What an rt_backend_device is.
struct Device {
  int index;
};

inline int indexOf(rt_backend_device *device) { return reinterpret_cast<Device *>(device)->index; }

/// Even the last step, putting the host's device back, may fail. Then the new object is destroyed.
template <typename Function, typename... Arguments>
rt_code create(int device, void *&out, const HipFunction<void *> &destroy, rt_backend_message *why,
               const Function &make, Arguments... arguments) {
  HipCalls calls(why);
  void *object = nullptr;
  bool made = false;
  rt_code code = calls.on(device, [&] {
    calls.next(make, &object, arguments...);
    made = calls.code() == RT_OK;
  });
  if (code == RT_OK)
    out = object;
  else if (made)
    calls.always(destroy, object);
  return code;
}

inline rt_code destroy(int device, void *object, const HipFunction<void *> &function,
                       rt_backend_message *why) {
  HipCalls calls(why);
  return calls.on(device, [&] { calls.always(function, object); });
}

} // namespace rt::backends::rocm
