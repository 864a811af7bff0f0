#include "loader.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace rt::backends::level_zero {
namespace {

std::string nameOf(ze_result_t status) {
  switch (status) {
#define RT_NAME(name)                                                                              \
  case name:                                                                                       \
    return #name;
    RT_NAME(ZE_RESULT_NOT_READY)
    RT_NAME(ZE_RESULT_ERROR_DEVICE_LOST)
    RT_NAME(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)
    RT_NAME(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)
    RT_NAME(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE)
    RT_NAME(ZE_RESULT_ERROR_MODULE_LINK_FAILURE)
    RT_NAME(ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET)
    RT_NAME(ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE)
    RT_NAME(ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS)
    RT_NAME(ZE_RESULT_ERROR_NOT_AVAILABLE)
    RT_NAME(ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE)
    RT_NAME(ZE_RESULT_ERROR_UNINITIALIZED)
    RT_NAME(ZE_RESULT_ERROR_UNSUPPORTED_VERSION)
    RT_NAME(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    RT_NAME(ZE_RESULT_ERROR_INVALID_ARGUMENT)
    RT_NAME(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
    RT_NAME(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE)
    RT_NAME(ZE_RESULT_ERROR_INVALID_NULL_POINTER)
    RT_NAME(ZE_RESULT_ERROR_INVALID_SIZE)
    RT_NAME(ZE_RESULT_ERROR_UNSUPPORTED_SIZE)
    RT_NAME(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT)
    RT_NAME(ZE_RESULT_ERROR_INVALID_ENUMERATION)
    RT_NAME(ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION)
    RT_NAME(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)
    RT_NAME(ZE_RESULT_ERROR_INVALID_KERNEL_NAME)
    RT_NAME(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION)
    RT_NAME(ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION)
    RT_NAME(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)
    RT_NAME(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE)
    RT_NAME(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED)
    RT_NAME(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE)
    RT_NAME(ZE_RESULT_ERROR_OVERLAPPING_REGIONS)
    RT_NAME(ZE_RESULT_ERROR_UNKNOWN)
#undef RT_NAME
  default:
    char text[32];
    std::snprintf(text, sizeof text, "status 0x%x", static_cast<unsigned>(status));
    return text;
  }
}

rt_code codeOf(ze_result_t status) {
  switch (status) {
  case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
  case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
  case ZE_RESULT_ERROR_UNSUPPORTED_SIZE: // more than one allocation may hold
    return RT_ERROR_OUT_OF_MEMORY;
  case ZE_RESULT_ERROR_INVALID_KERNEL_NAME:
    return RT_ERROR_NOT_FOUND;
  default:
    return RT_ERROR_DEVICE;
  }
}

template <typename Pointer>
void bind(Function<Pointer> &function, void *library, const char *path) {
  function.unchecked = reinterpret_cast<Pointer>(dlsym(library, function.name));
  if (!function.unchecked)
    throw Error(RT_ERROR_UNAVAILABLE,
                std::string(path) + " is not a Level Zero loader: it lacks " + function.name);
}

Loader openLoader() {
  const char *path = secure_getenv("RT_LEVEL_ZERO_LIBRARY");
  if (!path || !*path)
    path = "libze_loader.so.1";
  // Never closed: drivers start threads of their own.
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw Error(RT_ERROR_UNAVAILABLE,
                std::string("the Level Zero loader cannot be opened: ") + dlerror());
  Loader opened;
#define RT_BIND(name) bind(opened.name, library, path);
  RT_LEVEL_ZERO_FUNCTIONS(RT_BIND)
#undef RT_BIND
  if (ze_result_t status = opened.zeInit.unchecked(ZE_INIT_FLAG_GPU_ONLY);
      status != ZE_RESULT_SUCCESS)
    throw Error(RT_ERROR_UNAVAILABLE, "the Level Zero loader found no driver with a GPU (zeInit: " +
                                          nameOf(status) + ")");
  return opened;
}

} // namespace

Error failure(const char *function, ze_result_t status, const std::string &detail) {
  return {codeOf(status), std::string(function) + " failed: " + nameOf(status) +
                              (detail.empty() ? "" : ": " + detail)};
}

const Loader &loader() {
  static const Loader opened = openLoader();
  return opened;
}

} // namespace rt::backends::level_zero
