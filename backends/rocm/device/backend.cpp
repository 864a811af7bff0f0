// AMD GPUs, through HIP.

#include "hip_calls.h"
#include "queues.h"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <memory>
#include <span>
#include <vector>

namespace rt::backends::rocm {
namespace {

constexpr int64_t kDlpackRocm = 10;

struct Image {
  int device;
  std::vector<char> bytes; // HIP may read them for as long as the module is loaded
  void *module = nullptr;
};

rt_code countDevices(int32_t *count, rt_backend_message *why) {
  if (!hip().obstacle.empty())
    return fail(why, RT_ERROR_UNAVAILABLE, hip().obstacle.c_str());
  rt_backend_message reason{};
  HipCalls calls(&reason);
  calls.next(hip().getDeviceCount, count);
  if (calls.code() == RT_OK && *count > 0)
    return RT_OK;
  std::snprintf(why->text, sizeof why->text, "the HIP runtime found no AMD GPU%s%.900s",
                calls.code() == RT_OK ? "" : ": ", reason.text);
  return RT_ERROR_UNAVAILABLE;
}

rt_code describeDevice(int32_t index, rt_backend_device_info *info, rt_backend_message *why) {
  HipCalls calls(why);
  alignas(16) char properties[4096] = {}; // larger than any version's struct
  calls.next(hip().getDeviceProperties, properties, index);
  std::snprintf(info->description, sizeof info->description, "%.255s", properties);
  std::snprintf(info->image_format, sizeof info->image_format, "hsaco");
  // Features follow the chip, as in "gfx942:sramecc+:xnack-". Our images suit any of them.
  const char *chip = properties + hip().architectureOffset;
  size_t length = std::min(std::strcspn(chip, ":"), sizeof info->architecture - 1);
  std::memcpy(info->architecture, chip, length);

  size_t memory = 0;
  calls.next(hip().deviceTotalMem, &memory, index);
  info->memory_bytes = memory;

  auto attribute = [&](int id) {
    int value = 0;
    calls.next(hip().deviceGetAttribute, &value, id, index);
    return static_cast<uint32_t>(value);
  };
  info->max_workgroup_memory_bytes = attribute(kHipMaxSharedMemoryPerBlock);
  info->max_workgroup_threads = attribute(kHipMaxThreadsPerBlock);
  for (int axis = 0; axis < 3; ++axis) {
    info->max_workgroup_size[axis] = attribute(kHipMaxBlockSizeX + axis);
    info->max_workgroup_count[axis] = attribute(kHipMaxGridSizeX + axis);
  }
  return calls.code();
}

rt_code openDevice(int32_t index, rt_backend_device **out, rt_backend_message *why) {
  rt_code code = HipCalls(why).on(index, [] {});
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_device *>(new Device{index});
  return code;
}

rt_code closeDevice(rt_backend_device *device, rt_backend_message *) {
  delete reinterpret_cast<Device *>(device);
  return RT_OK;
}

rt_code allocate(rt_backend_device *device, size_t size, void **out, rt_backend_message *why) {
  return create(indexOf(device), *out, hip().free, why, hip().malloc, size);
}

rt_code deallocate(rt_backend_device *device, void *memory, rt_backend_message *why) {
  return destroy(indexOf(device), memory, hip().free, why);
}

rt_code allocatePinned(rt_backend_device *device, size_t size, void **out,
                       rt_backend_message *why) {
  return create(indexOf(device), *out, hip().hostFree, why, hip().hostMalloc, size, 0U);
}

rt_code deallocatePinned(rt_backend_device *device, void *memory, rt_backend_message *why) {
  return destroy(indexOf(device), memory, hip().hostFree, why);
}

/// HIP is not told an image's size, and takes it from the ELF headers.
bool isWholeCodeObject(std::span<const char> bytes) {
  auto holds = [&](uint64_t offset, uint64_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  Elf64_Ehdr header;
  if (!holds(0, sizeof header))
    return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AMDGPU &&
         holds(header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize) &&
         holds(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
}

rt_code loadImage(rt_backend_device *device, const void *bytes, size_t size, const char *,
                  rt_backend_image **out, rt_backend_message *why) {
  const auto *first = static_cast<const char *>(bytes);
  if (!isWholeCodeObject({first, size}))
    return fail(why, RT_ERROR_ARTIFACT, "the kernel image is not a whole AMD code object");
  auto image = std::make_unique<Image>(Image{indexOf(device), {first, first + size}});
  rt_code code = create(image->device, image->module, hip().moduleUnload, why, hip().moduleLoadData,
                        image->bytes.data());
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_image *>(image.release());
  return code;
}

rt_code unloadImage(rt_backend_image *handle, rt_backend_message *why) {
  std::unique_ptr<Image> image(reinterpret_cast<Image *>(handle));
  return destroy(image->device, image->module, hip().moduleUnload, why);
}

rt_code findKernel(rt_backend_image *handle, const char *name, rt_backend_kernel **out,
                   rt_backend_message *why) {
  auto *image = reinterpret_cast<Image *>(handle);
  HipCalls calls(why);
  void *function = nullptr;
  rt_code code = calls.on(
      image->device, [&] { calls.next(hip().moduleGetFunction, &function, image->module, name); });
  if (code == RT_OK)
    *out = static_cast<rt_backend_kernel *>(function);
  return code;
}

} // namespace

const rt_backend *table() {
  static constexpr rt_backend kTable{
      .struct_size = sizeof(rt_backend),
      .name = "rocm",
      .count_devices = countDevices,
      .describe_device = describeDevice,
      .open_device = openDevice,
      .close_device = closeDevice,
      .allocate = allocate,
      .deallocate = deallocate,
      .load_image = loadImage,
      .unload_image = unloadImage,
      .find_kernel = findKernel,
      .create_queue = createQueue,
      .destroy_queue = destroyQueue,
      .copy = copy,
      .launch = launch,
      .wait = wait,
      .create_event = createEvent,
      .destroy_event = destroyEvent,
      .record_event = recordEvent,
      .poll_event = pollEvent,
      .wait_event = waitEvent,
      .order_after = orderAfter,
      .seconds_between = secondsBetween,
      .allocate_pinned = allocatePinned,
      .deallocate_pinned = deallocatePinned,
      .adopt_queue = adoptQueue,
      .native_context = nullptr,
      .dlpack_device_type = kDlpackRocm,
  };
  return &kTable;
}

} // namespace rt::backends::rocm
