// The GPUs of every installed driver, and memory on them.
#pragma once

#include "loader.h"

#include "runtime/backend.h"

#include <vector>

namespace rt::backends::level_zero {

struct Gpu {
  ze_driver_handle_t driver;
  ze_device_handle_t handle;
};

/// In the loader's order of drivers. Throws rather than return none.
std::vector<Gpu> findGpus();
Gpu gpuAt(int32_t index);
void describe(Gpu gpu, rt_backend_device_info &info);

class Device {
public:
  explicit Device(Gpu gpu);
  void destroy() { context_.destroy(); }

  void *allocate(size_t size);
  void *allocatePinned(size_t size);
  /// Of either kind.
  void deallocate(void *memory);

  /// From two readings of the clock that stamps events.
  double secondsBetween(uint64_t start, uint64_t end) const;

  ze_device_handle_t handle() const { return handle_; }
  ze_context_handle_t context() const { return context_.get(); }
  /// The group of engines that runs both kernels and copies.
  uint32_t queueGroup() const { return queueGroup_; }

private:
  ze_device_handle_t handle_;
  uint32_t queueGroup_;
  uint64_t nanosecondsPerTick_;
  uint32_t clockBits_;
  Owned<ze_context_handle_t, &Loader::zeContextDestroy> context_;
};

} // namespace rt::backends::level_zero
