// Serving a call, and the devices, contexts and memory.
#include "driver.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace rt::test_gpus {

namespace {

/// Held during each call.
std::mutex mutex;

} // namespace

Object::Object(Object *parent) : parent(parent) {
  ++controls().liveObjects;
  if (parent)
    ++parent->children;
}

Object::~Object() {
  if (children != 0)
    reportLeak("queues, lists, events, modules or kernels", children);
  --controls().liveObjects;
  if (parent)
    --parent->children;
}

void reportLeak(const char *what, size_t count) {
  std::fprintf(stderr, "test Level Zero driver: leak: %zu %s\n", count, what);
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

ze_result_t serve(const char *function, Fails fails, const std::function<void()> &body) {
  std::lock_guard lock(mutex);
  const bool injected = failures().strikes(function);
  try {
    if (!injected || fails == Fails::After)
      body();
    return injected ? ZE_RESULT_ERROR_UNKNOWN : ZE_RESULT_SUCCESS;
  } catch (const std::exception &error) {
    if (*error.what())
      std::fprintf(stderr, "test Level Zero driver: %s: %s\n", function, error.what());
    const auto *refusal = dynamic_cast<const Refusal *>(&error);
    return refusal ? refusal->status : ZE_RESULT_ERROR_UNKNOWN;
  }
}

namespace {

const pid_t kProcess = getpid();

[[gnu::destructor]] void requireNothingLeft() {
  // A forked child has copies of its parent's objects.
  if (int64_t count = controls().liveObjects; count != 0 && getpid() == kProcess)
    reportLeak("objects at exit", count);
}

// The second has a small grid, so that launches past a device's limit can be tested.
_ze_device_handle_t devices[] = {{"Test GPU 0 (PoCL)", UINT32_MAX}, {"Test GPU 1 (PoCL)", 65535}};

/// Answers a query for a list of `available` items; returns how many to fill in.
uint32_t itemsToFill(uint32_t available, uint32_t *count, const void *items) {
  const bool counting = *count == 0 || !items;
  *count = counting ? available : std::min(*count, available);
  return counting ? 0 : *count;
}

// The loader drops a driver for good if this fails, so no failure is injected here.
ze_result_t init(ze_init_flags_t) {
  std::lock_guard lock(mutex);
  try {
    pocl::start();
    return ZE_RESULT_SUCCESS;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "test Level Zero driver: %s\n", error.what());
    return ZE_RESULT_ERROR_UNINITIALIZED;
  }
}

void getDrivers(uint32_t *count, ze_driver_handle_t *drivers) {
  if (itemsToFill(1, count, drivers))
    *drivers = reinterpret_cast<ze_driver_handle_t>(&devices);
}

void getDevices(ze_driver_handle_t, uint32_t *count, ze_device_handle_t *handles) {
  for (uint32_t i = itemsToFill(std::size(devices), count, handles); i-- > 0;)
    handles[i] = &devices[i];
}

void getProperties(ze_device_handle_t device, ze_device_properties_t *properties) {
  requireTag(*properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  properties->type = ZE_DEVICE_TYPE_GPU;
  // By this device's clock a launch takes a millisecond, and nothing else takes time.
  properties->timerResolution = 1'000'000;
  properties->kernelTimestampValidBits = 32;
  properties->maxMemAllocSize = kMaxAllocationSize;
  std::snprintf(properties->name, sizeof properties->name, "%s", device->name);
}

void getComputeProperties(ze_device_handle_t device, ze_device_compute_properties_t *limits) {
  requireTag(*limits, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  limits->maxTotalGroupSize = kMaxGroupSize;
  limits->maxGroupSizeX = limits->maxGroupSizeY = limits->maxGroupSizeZ = kMaxGroupSize;
  limits->maxGroupCountX = limits->maxGroupCountY = limits->maxGroupCountZ = device->maxGroupCount;
  limits->maxSharedLocalMemory = 64 << 10;
  limits->numSubGroupSizes = 1;
  limits->subGroupSizes[0] = 16;
}

void getModuleProperties(ze_device_handle_t, ze_device_module_properties_t *features) {
  requireTag(*features, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  features->flags = std::getenv("RT_TEST_LEVEL_ZERO_NO_F64") ? 0 : ZE_DEVICE_MODULE_FLAG_FP64;
}

void getMemoryProperties(ze_device_handle_t, uint32_t *count,
                         ze_device_memory_properties_t *banks) {
  for (uint32_t i = itemsToFill(2, count, banks); i-- > 0;) {
    requireTag(banks[i], ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
    banks[i].totalSize = kMemorySize / 2;
  }
}

void getQueueGroups(ze_device_handle_t, uint32_t *count,
                    ze_command_queue_group_properties_t *groups) {
  for (uint32_t i = itemsToFill(2, count, groups); i-- > 0;) {
    requireTag(groups[i], ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
    groups[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    if (i == kComputeGroup)
      groups[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    groups[i].numQueues = 1;
  }
}

void createContext(ze_driver_handle_t, const ze_context_desc_t *description,
                   ze_context_handle_t *out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  *out = new _ze_context_handle_t();
}

void destroyContext(ze_context_handle_t context) {
  if (size_t count = context->memory.allocationCount() + context->pinned.size())
    reportLeak("allocations", count);
  delete context;
}

void allocate(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *description,
              size_t size, size_t, ze_device_handle_t, void **out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  if (size == 0 || size > kMaxAllocationSize)
    throw Refusal(ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  *out = reinterpret_cast<void *>(context->memory.allocate(size));
  ++controls().liveObjects;
  ++controls().allocations;
}

void allocatePinned(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *description,
                    size_t size, size_t, void **out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  auto bytes = std::make_unique<char[]>(size);
  *out = bytes.get();
  context->pinned[*out] = std::move(bytes);
  ++controls().liveObjects;
  ++controls().allocations;
}

void release(ze_context_handle_t context, void *address) {
  if (context->pinned.erase(address) == 0)
    context->memory.release(reinterpret_cast<uint64_t>(address));
  --controls().liveObjects;
}

} // namespace
} // namespace rt::test_gpus

using namespace rt::test_gpus;

RT_TABLE(Global, global) {
  table->pfnInit = init;
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(Driver, driver) {
  table->pfnGet = RT_ENTRY(zeDriverGet, Before, getDrivers);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(Device, device) {
  table->pfnGet = RT_ENTRY(zeDeviceGet, Before, getDevices);
  table->pfnGetProperties = RT_ENTRY(zeDeviceGetProperties, Before, getProperties);
  table->pfnGetComputeProperties =
      RT_ENTRY(zeDeviceGetComputeProperties, Before, getComputeProperties);
  table->pfnGetModuleProperties =
      RT_ENTRY(zeDeviceGetModuleProperties, Before, getModuleProperties);
  table->pfnGetMemoryProperties =
      RT_ENTRY(zeDeviceGetMemoryProperties, Before, getMemoryProperties);
  table->pfnGetCommandQueueGroupProperties =
      RT_ENTRY(zeDeviceGetCommandQueueGroupProperties, Before, getQueueGroups);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(Context, context) {
  table->pfnCreate = RT_ENTRY(zeContextCreate, Before, createContext);
  table->pfnDestroy = RT_ENTRY(zeContextDestroy, After, destroyContext);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(Mem, mem) {
  table->pfnAllocDevice = RT_ENTRY(zeMemAllocDevice, Before, allocate);
  table->pfnAllocHost = RT_ENTRY(zeMemAllocHost, Before, allocatePinned);
  table->pfnFree = RT_ENTRY(zeMemFree, After, release);
  return ZE_RESULT_SUCCESS;
}
