#include "device.h"

#include <algorithm>
#include <array>
#include <cstdio>

namespace rt::backends::level_zero {
namespace {

constexpr size_t kAlignment = 64;

/// The API's lists take two calls: one to count, and one to fill copies of `blank`.
template <typename Item, typename Query, typename... Owner>
std::vector<Item> listOf(Item blank, const Query &query, Owner... owner) {
  uint32_t count = 0;
  query(owner..., &count, nullptr);
  std::vector<Item> items(count, blank);
  if (count != 0)
    query(owner..., &count, items.data());
  items.resize(count);
  return items;
}

ze_device_properties_t propertiesOf(ze_device_handle_t device) {
  auto properties = tagged<ze_device_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  loader().zeDeviceGetProperties(device, &properties);
  return properties;
}

uint32_t findQueueGroup(ze_device_handle_t device) {
  constexpr uint32_t kNeeded =
      ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
  auto groups = listOf(
      tagged<ze_command_queue_group_properties_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES),
      loader().zeDeviceGetCommandQueueGroupProperties, device);
  for (uint32_t i = 0; i < groups.size(); ++i)
    if ((groups[i].flags & kNeeded) == kNeeded)
      return i;
  throw Error(RT_ERROR_DEVICE, "the device has no queue that runs both kernels and copies");
}

} // namespace

std::vector<Gpu> findGpus() {
  std::vector<Gpu> gpus;
  for (ze_driver_handle_t driver : listOf(ze_driver_handle_t{}, loader().zeDriverGet))
    for (ze_device_handle_t device : listOf(ze_device_handle_t{}, loader().zeDeviceGet, driver))
      if (propertiesOf(device).type == ZE_DEVICE_TYPE_GPU)
        gpus.push_back({driver, device});
  if (gpus.empty())
    throw Error(RT_ERROR_UNAVAILABLE, "no Level Zero driver has a GPU (zeDeviceGet lists none)");
  return gpus;
}

Gpu gpuAt(int32_t index) {
  std::vector<Gpu> gpus = findGpus();
  if (index < 0 || static_cast<size_t>(index) >= gpus.size())
    throw Error(RT_ERROR_NOT_FOUND, "there is no device " + std::to_string(index) +
                                        ": Level Zero has " + std::to_string(gpus.size()));
  return gpus[index];
}

void describe(Gpu gpu, rt_backend_device_info &info) {
  std::snprintf(info.description, sizeof info.description, "%s", propertiesOf(gpu.handle).name);
  std::snprintf(info.image_format, sizeof info.image_format, "spirv");
  // Images are portable but for f64, which the target "dg2" keeps on the host.
  auto features = tagged<ze_device_module_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  loader().zeDeviceGetModuleProperties(gpu.handle, &features);
  if (!(features.flags & ZE_DEVICE_MODULE_FLAG_FP64))
    std::snprintf(info.architecture, sizeof info.architecture, "dg2");

  for (const auto &memory :
       listOf(tagged<ze_device_memory_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES),
              loader().zeDeviceGetMemoryProperties, gpu.handle))
    info.memory_bytes += memory.totalSize;

  auto limits = tagged<ze_device_compute_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  loader().zeDeviceGetComputeProperties(gpu.handle, &limits);
  info.max_workgroup_memory_bytes = limits.maxSharedLocalMemory;
  info.max_workgroup_threads = limits.maxTotalGroupSize;
  std::ranges::copy(std::array{limits.maxGroupSizeX, limits.maxGroupSizeY, limits.maxGroupSizeZ},
                    info.max_workgroup_size);
  std::ranges::copy(std::array{limits.maxGroupCountX, limits.maxGroupCountY, limits.maxGroupCountZ},
                    info.max_workgroup_count);
}

Device::Device(Gpu gpu) : handle_(gpu.handle), queueGroup_(findQueueGroup(gpu.handle)) {
  ze_device_properties_t properties = propertiesOf(gpu.handle);
  nanosecondsPerTick_ = properties.timerResolution;
  clockBits_ = properties.kernelTimestampValidBits;
  auto description = tagged<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  loader().zeContextCreate(gpu.driver, &description, context_.out());
}

void *Device::allocate(size_t size) {
  auto description = tagged<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  void *memory = nullptr;
  loader().zeMemAllocDevice(context(), &description, size, kAlignment, handle_, &memory);
  return memory;
}

void *Device::allocatePinned(size_t size) {
  auto description = tagged<ze_host_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  void *memory = nullptr;
  loader().zeMemAllocHost(context(), &description, size, kAlignment, &memory);
  return memory;
}

void Device::deallocate(void *memory) { loader().zeMemFree(context(), memory); }

double Device::secondsBetween(uint64_t start, uint64_t end) const {
  uint64_t ticks = end - start;
  if (clockBits_ < 64) // the clock wraps around, with 32 bits in a few minutes
    ticks &= (uint64_t{1} << clockBits_) - 1;
  return static_cast<double>(ticks) * static_cast<double>(nanosecondsPerTick_) * 1e-9;
}

} // namespace rt::backends::level_zero
