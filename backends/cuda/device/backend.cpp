// NVIDIA GPUs, through the CUDA driver's API.

#include "../ptx_image.h"
#include "driver_calls.h"
#include "images.h"
#include "queues.h"

#include <cstdio>
#include <memory>

namespace rt::backends::cuda {
namespace {

constexpr int64_t kDlpackCuda = 2;

rt_code countDevices(int32_t *count, rt_backend_message *why) {
  if (!driver().obstacle.empty())
    return fail(why, RT_ERROR_UNAVAILABLE, driver().obstacle.c_str());
  rt_backend_message reason{};
  DriverCalls calls(&reason);
  const Status started = driver().init.address(0);
  // A stub cannot even name its own error.
  if (started == kStubLibrary)
    return fail(why, RT_ERROR_UNAVAILABLE,
                "libcuda.so.1 is the toolkit's stub, not NVIDIA's driver; take the folder "
                "called stubs off LD_LIBRARY_PATH");
  if (calls.note(driver().init.name, started) && calls.next(driver().deviceGetCount, count) &&
      *count > 0)
    return RT_OK;
  std::snprintf(why->text, sizeof why->text, "the CUDA driver found no NVIDIA GPU%s%.900s",
                calls.code() == RT_OK ? "" : ": ", reason.text);
  return RT_ERROR_UNAVAILABLE;
}

/// A device that is too old keeps its own name, which the compiler then refuses.
void nameArchitectures(int capability, rt_backend_device_info &info) {
  std::string best, older;
  for (const Chip &chip : kChips) {
    if (chip.capability > capability)
      break;
    older = best + (older.empty() ? "" : " ") + older;
    best = chip.name;
  }
  if (best.empty())
    best = "sm_" + std::to_string(capability);
  std::snprintf(info.architecture, sizeof info.architecture, "%s", best.c_str());
  std::snprintf(info.older_architectures, sizeof info.older_architectures, "%s", older.c_str());
}

rt_code describeDevice(int32_t index, rt_backend_device_info *info, rt_backend_message *why) {
  DriverCalls calls(why);
  int device = 0;
  size_t memory = 0;
  calls.next(driver().deviceGet, &device, index);
  calls.next(driver().deviceGetName, info->description, int{sizeof info->description - 1}, device);
  calls.next(driver().deviceTotalMem, &memory, device);
  info->memory_bytes = memory;
  std::snprintf(info->image_format, sizeof info->image_format, "ptx");

  const auto attribute = [&](int id) {
    int value = 0;
    calls.next(driver().deviceGetAttribute, &value, id, device);
    return value;
  };
  const int major = attribute(kCapabilityMajor);
  nameArchitectures(10 * major + attribute(kCapabilityMinor), *info);
  info->max_workgroup_memory_bytes = attribute(kMaxSharedBytes);
  info->max_workgroup_threads = attribute(kMaxThreadsPerBlock);
  for (int axis = 0; axis < 3; ++axis) {
    info->max_workgroup_size[axis] = attribute(kMaxBlockSizeX + axis);
    info->max_workgroup_count[axis] = attribute(kMaxGridSizeX + axis);
  }
  return calls.code();
}

rt_code openDevice(int32_t index, rt_backend_device **out, rt_backend_message *why) {
  auto device = std::make_unique<Device>();
  DriverCalls calls(why);
  if (calls.next(driver().deviceGet, &device->handle, index) &&
      calls.next(driver().primaryContextRetain, &device->context, device->handle))
    *out = reinterpret_cast<rt_backend_device *>(device.release());
  return calls.code();
}

rt_code closeDevice(rt_backend_device *handle, rt_backend_message *why) {
  std::unique_ptr<Device> device(reinterpret_cast<Device *>(handle));
  DriverCalls calls(why);
  calls.next(driver().primaryContextRelease, device->handle);
  return calls.code();
}

rt_code allocate(rt_backend_device *device, size_t size, void **out, rt_backend_message *why) {
  Address address = 0;
  const rt_code code = DriverCalls(why).create(contextOf(device), address, driver().memFree,
                                               driver().memAlloc, size);
  *out = code == RT_OK ? reinterpret_cast<void *>(address) : nullptr;
  return code;
}

rt_code deallocate(rt_backend_device *device, void *memory, rt_backend_message *why) {
  return DriverCalls(why).finish(contextOf(device), driver().memFree,
                                 reinterpret_cast<Address>(memory));
}

rt_code allocatePinned(rt_backend_device *device, size_t size, void **out,
                       rt_backend_message *why) {
  void *memory = nullptr;
  const rt_code code = DriverCalls(why).create(contextOf(device), memory, driver().memFreeHost,
                                               driver().memHostAlloc, size, 0U);
  *out = code == RT_OK ? memory : nullptr;
  return code;
}

rt_code deallocatePinned(rt_backend_device *device, void *memory, rt_backend_message *why) {
  return DriverCalls(why).finish(contextOf(device), driver().memFreeHost, memory);
}

rt_backend makeTable() {
  rt_backend table{};
  table.struct_size = sizeof table;
  table.name = "cuda";
  table.count_devices = countDevices;
  table.describe_device = describeDevice;
  table.open_device = openDevice;
  table.close_device = closeDevice;
  table.allocate = allocate;
  table.deallocate = deallocate;
  table.allocate_pinned = allocatePinned;
  table.deallocate_pinned = deallocatePinned;
  table.load_image = loadImage;
  table.unload_image = unloadImage;
  table.find_kernel = findKernel;
  table.dlpack_device_type = kDlpackCuda;
  addQueues(table);
  return table;
}

} // namespace

const rt_backend *table() {
  static const rt_backend kTable = makeTable();
  return &kTable;
}

} // namespace rt::backends::cuda
