#include "driver_calls.h"

#include <algorithm>
#include <cstdio>

namespace rt::backends::cuda {
namespace {

/// After these every call in the context fails in the same way.
constexpr Status kStickyErrors[] = {
    226, // CUDA_ERROR_CONTAINED
    700, // CUDA_ERROR_ILLEGAL_ADDRESS
    702, // CUDA_ERROR_LAUNCH_TIMEOUT
    710, // CUDA_ERROR_ASSERT
    714, // CUDA_ERROR_HARDWARE_STACK_ERROR
    715, // CUDA_ERROR_ILLEGAL_INSTRUCTION
    716, // CUDA_ERROR_MISALIGNED_ADDRESS
    717, // CUDA_ERROR_INVALID_ADDRESS_SPACE
    718, // CUDA_ERROR_INVALID_PC
    719, // CUDA_ERROR_LAUNCH_FAILED
};

const char *textOf(const DriverFunction<Status, const char **> &lookUp, Status status) {
  const char *text = nullptr;
  return lookUp.address(status, &text) == kSuccess && text ? text : "unknown";
}

} // namespace

rt_code fail(rt_backend_message *why, rt_code code, const char *text) {
  std::snprintf(why->text, sizeof why->text, "%s", text);
  return code;
}

bool DriverCalls::note(const char *function, Status status) {
  if (status == kSuccess || code_ != RT_OK)
    return status == kSuccess;
  const bool isSticky = std::ranges::find(kStickyErrors, status) != std::end(kStickyErrors);
  std::snprintf(why_->text, sizeof why_->text, "%s failed with %s (%d): %s%s", function,
                textOf(driver().getErrorName, status), status,
                textOf(driver().getErrorString, status),
                isSticky ? "; a kernel of this process has failed, perhaps an earlier one, and "
                           "CUDA refuses the device until the process is restarted"
                         : "");
  code_ = status == kOutOfMemory ? RT_ERROR_OUT_OF_MEMORY
          : status == kNotFound  ? RT_ERROR_NOT_FOUND
                                 : RT_ERROR_DEVICE;
  return false;
}

bool DriverCalls::push(void *context) {
  return note(driver().contextPush.name, driver().contextPush.address(context));
}

void DriverCalls::pop() {
  void *ours = nullptr;
  note(driver().contextPop.name, driver().contextPop.address(&ours));
}

} // namespace rt::backends::cuda
