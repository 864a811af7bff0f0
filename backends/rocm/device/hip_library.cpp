#include "hip_library.h"

#include <dlfcn.h>

namespace rt::backends::rocm {
namespace {

constexpr size_t kArchitectureOffsetInHip5 = 396;
constexpr size_t kArchitectureOffsetSinceHip6 = 1160;

void *openNewest(std::string &why) {
  std::string reasons;
  for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}) {
    if (void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL))
      return handle;
    reasons += (reasons.empty() ? "" : "; ") + std::string(dlerror());
  }
  why = "cannot open the HIP runtime; install ROCm, or put its lib folder on LD_LIBRARY_PATH (" +
        reasons + ")";
  return nullptr;
}

HipLibrary load() {
  HipLibrary hip;
  void *handle = openNewest(hip.obstacle);
  if (!handle)
    return hip;

  hip.architectureOffset = kArchitectureOffsetSinceHip6;
  if (!dlsym(handle, hip.getDeviceProperties.name)) {
    hip.getDeviceProperties.name = "hipGetDeviceProperties";
    hip.architectureOffset = kArchitectureOffsetInHip5;
  }

  auto bind = [&]<typename Address>(const char *name, Address &address) {
    address = reinterpret_cast<Address>(dlsym(handle, name));
    if (!address)
      hip.obstacle = std::string("the HIP runtime has no ") + name;
  };
  auto bindAll = [&](auto &...functions) { (bind(functions.name, functions.address), ...); };
  bind("hipGetErrorName", hip.errorName);
  bindAll(hip.getLastError, hip.getDeviceCount, hip.getDevice, hip.setDevice,
          hip.getDeviceProperties, hip.deviceGetAttribute, hip.deviceTotalMem, hip.malloc, hip.free,
          hip.memcpyAsync, hip.moduleLoadData, hip.moduleUnload, hip.moduleGetFunction,
          hip.moduleLaunchKernel, hip.streamCreateWithFlags, hip.streamDestroy,
          hip.streamSynchronize, hip.streamWaitEvent, hip.hostMalloc, hip.hostFree,
          hip.eventCreateWithFlags, hip.eventDestroy, hip.eventRecord, hip.eventQuery,
          hip.eventSynchronize, hip.eventElapsedTime);
  if (dlsym(handle, hip.streamGetDevice.name))
    bindAll(hip.streamGetDevice);
  return hip;
}

} // namespace

const HipLibrary &HipLibrary::get() {
  // Never destroyed: a host may release its devices from an exit handler.
  static const HipLibrary *library = new HipLibrary(load());
  return *library;
}

} // namespace rt::backends::rocm
