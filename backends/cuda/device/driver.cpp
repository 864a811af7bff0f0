#include "driver.h"

#include <dlfcn.h>

namespace rt::backends::cuda {
namespace {

Driver load() {
  Driver cu;
  void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    cu.obstacle = std::string("cannot open the CUDA driver; install NVIDIA's driver, or put its "
                              "libcuda.so.1 on LD_LIBRARY_PATH (") +
                  dlerror() + ")";
    return cu;
  }
  auto bind = [&](auto &function) {
    function.address = reinterpret_cast<decltype(function.address)>(dlsym(handle, function.name));
    if (!function.address)
      cu.obstacle = std::string("the CUDA driver is too old: it has no ") + function.name;
  };
  auto bindAll = [&](auto &...functions) { (bind(functions), ...); };
  bindAll(cu.getErrorName, cu.getErrorString, cu.init, cu.deviceGetCount, cu.deviceGet,
          cu.deviceGetName, cu.deviceTotalMem, cu.deviceGetAttribute, cu.primaryContextRetain,
          cu.primaryContextRelease, cu.contextPush, cu.contextPop, cu.memAlloc, cu.memFree,
          cu.memHostAlloc, cu.memFreeHost, cu.copyToDevice, cu.copyToHost, cu.copyOnDevice,
          cu.moduleLoad, cu.moduleUnload, cu.moduleGetFunction, cu.functionSetAttribute,
          cu.launchKernel, cu.streamCreate, cu.streamDestroy, cu.streamSynchronize,
          cu.streamGetContext, cu.streamWaitEvent, cu.eventCreate, cu.eventDestroy, cu.eventRecord,
          cu.eventQuery, cu.eventSynchronize, cu.eventElapsedTime);
  return cu;
}

} // namespace

const Driver &Driver::get() {
  // Never destroyed: a host may release its devices from an exit handler.
  static const Driver *library = new Driver(load());
  return *library;
}

} // namespace rt::backends::cuda
