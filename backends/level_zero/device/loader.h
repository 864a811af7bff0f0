// The Level Zero loader, opened at run time so that a machine without one still runs on its CPU.
#pragma once

#include "support/error.h"

#include <level_zero/ze_api.h>

#include <utility>

namespace rt::backends::level_zero {

// All are in version 1.0 of the API, so every loader has them.
#define RT_LEVEL_ZERO_FUNCTIONS(X)                                                                 \
  X(zeInit)                                                                                        \
  X(zeDriverGet)                                                                                   \
  X(zeDeviceGet)                                                                                   \
  X(zeDeviceGetProperties)                                                                         \
  X(zeDeviceGetComputeProperties)                                                                  \
  X(zeDeviceGetMemoryProperties)                                                                   \
  X(zeDeviceGetModuleProperties)                                                                   \
  X(zeDeviceGetCommandQueueGroupProperties)                                                        \
  X(zeContextCreate)                                                                               \
  X(zeContextDestroy)                                                                              \
  X(zeMemAllocDevice)                                                                              \
  X(zeMemAllocHost)                                                                                \
  X(zeMemFree)                                                                                     \
  X(zeModuleCreate)                                                                                \
  X(zeModuleDestroy)                                                                               \
  X(zeModuleBuildLogGetString)                                                                     \
  X(zeModuleBuildLogDestroy)                                                                       \
  X(zeKernelCreate)                                                                                \
  X(zeKernelDestroy)                                                                               \
  X(zeKernelSetGroupSize)                                                                          \
  X(zeKernelSetArgumentValue)                                                                      \
  X(zeEventPoolCreate)                                                                             \
  X(zeEventPoolDestroy)                                                                            \
  X(zeEventCreate)                                                                                 \
  X(zeEventDestroy)                                                                                \
  X(zeEventHostReset)                                                                              \
  X(zeEventHostSynchronize)                                                                        \
  X(zeEventQueryStatus)                                                                            \
  X(zeEventQueryKernelTimestamp)                                                                   \
  X(zeCommandQueueCreate)                                                                          \
  X(zeCommandQueueDestroy)                                                                         \
  X(zeCommandQueueExecuteCommandLists)                                                             \
  X(zeCommandQueueSynchronize)                                                                     \
  X(zeCommandListCreate)                                                                           \
  X(zeCommandListDestroy)                                                                          \
  X(zeCommandListClose)                                                                            \
  X(zeCommandListReset)                                                                            \
  X(zeCommandListAppendBarrier)                                                                    \
  X(zeCommandListAppendWaitOnEvents)                                                               \
  X(zeCommandListAppendMemoryCopy)                                                                 \
  X(zeCommandListAppendLaunchKernel)

/// Names the call and its status, then `detail` if there is any.
Error failure(const char *function, ze_result_t status, const std::string &detail = {});

/// Calling one throws unless it succeeds.
template <typename Pointer>
struct Function;
template <typename... Parameters>
struct Function<ze_result_t (*)(Parameters...)> {
  const char *name;
  ze_result_t (*unchecked)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    if (ze_result_t status = unchecked(arguments...); status != ZE_RESULT_SUCCESS)
      throw failure(name, status);
  }
};

struct Loader {
#define RT_DECLARE(name) Function<decltype(&::name)> name{#name};
  RT_LEVEL_ZERO_FUNCTIONS(RT_DECLARE)
#undef RT_DECLARE
};

/// Opens and starts the loader on first use. Throws if it is missing, or finds no GPU.
const Loader &loader();

/// Owns a handle. `destroy` reports a failure; the destructor cannot, and so only finds something
/// left to do while an earlier failure is on its way to the caller.
template <typename Handle, auto Destroy>
class Owned {
public:
  Owned() = default;
  Owned(const Owned &) = delete;
  Owned &operator=(const Owned &) = delete;
  ~Owned() {
    if (handle_)
      (loader().*Destroy).unchecked(handle_);
  }

  Handle get() const { return handle_; }
  Handle *out() { return &handle_; }
  void destroy() {
    if (handle_)
      (loader().*Destroy)(std::exchange(handle_, nullptr));
  }

private:
  Handle handle_ = nullptr;
};

/// A zeroed structure of the API, tagged with its type.
template <typename Structure>
Structure tagged(ze_structure_type_t type) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the API wants zeros
  Structure structure{};
  structure.stype = type;
  return structure;
}

} // namespace rt::backends::level_zero
