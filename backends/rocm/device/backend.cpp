// AMD GPUs, through HIP.

#include "hip_calls.h"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <memory>
#include <span>
#include <vector>

namespace rt::backends::rocm {
namespace {

struct Device {
  int index;
};

struct Queue {
  int device;
  void *stream = nullptr;
};

struct Image {
  int device;
  std::vector<char> bytes; // HIP may read them for as long as the module is loaded
  void *module = nullptr;
};

const HipLibrary &hip() { return HipLibrary::get(); }
int indexOf(rt_backend_device *device) { return reinterpret_cast<Device *>(device)->index; }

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
  std::snprintf(info->name, sizeof info->name, "%.255s", properties);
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

/// Even the last step, putting the host's device back, may fail. Then the new object is destroyed.
template <typename Function, typename Argument>
rt_code create(int device, const Function &make, Argument argument,
               const HipFunction<void *> &destroy, void *&out, rt_backend_message *why) {
  HipCalls calls(why);
  void *object = nullptr;
  bool made = false;
  rt_code code = calls.on(device, [&] {
    calls.next(make, &object, argument);
    made = calls.code() == RT_OK;
  });
  if (code == RT_OK)
    out = object;
  else if (made)
    calls.always(destroy, object);
  return code;
}

rt_code allocate(rt_backend_device *device, size_t size, void **out, rt_backend_message *why) {
  return create(indexOf(device), hip().malloc, size, hip().free, *out, why);
}

rt_code release(rt_backend_device *device, void *memory, rt_backend_message *why) {
  HipCalls calls(why);
  return calls.on(indexOf(device), [&] { calls.always(hip().free, memory); });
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
  rt_code code = create(image->device, hip().moduleLoadData, image->bytes.data(),
                        hip().moduleUnload, image->module, why);
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_image *>(image.release());
  return code;
}

rt_code unloadImage(rt_backend_image *handle, rt_backend_message *why) {
  std::unique_ptr<Image> image(reinterpret_cast<Image *>(handle));
  HipCalls calls(why);
  return calls.on(image->device, [&] { calls.always(hip().moduleUnload, image->module); });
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

rt_code createQueue(rt_backend_device *device, rt_backend_queue **out, rt_backend_message *why) {
  auto queue = std::make_unique<Queue>(Queue{indexOf(device)});
  rt_code code = create(queue->device, hip().streamCreateWithFlags, kHipStreamNonBlocking,
                        hip().streamDestroy, queue->stream, why);
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_queue *>(queue.release());
  return code;
}

rt_code destroyQueue(rt_backend_queue *handle, rt_backend_message *why) {
  std::unique_ptr<Queue> queue(reinterpret_cast<Queue *>(handle));
  HipCalls calls(why);
  return calls.on(queue->device, [&] { calls.always(hip().streamDestroy, queue->stream); });
}

rt_code copy(rt_backend_queue *handle, rt_copy_direction direction, void *to, const void *from,
             size_t size, rt_backend_message *why) {
  auto *queue = reinterpret_cast<Queue *>(handle);
  int kind = direction == RT_COPY_TO_DEVICE ? kHipHostToDevice
             : direction == RT_COPY_TO_HOST ? kHipDeviceToHost
                                            : kHipDeviceToDevice;
  HipCalls calls(why);
  return calls.on(queue->device,
                  [&] { calls.next(hip().memcpyAsync, to, from, size, kind, queue->stream); });
}

rt_code launch(rt_backend_queue *handle, rt_backend_kernel *kernel, const rt_launch *launch,
               rt_backend_message *why) {
  auto *queue = reinterpret_cast<Queue *>(handle);
  const uint32_t *count = launch->workgroup_count;
  const uint32_t *size = launch->workgroup_size;
  // A dispatch counts threads in 32 bits, and some versions of HIP drop the rest silently.
  for (int axis = 0; axis < 3; ++axis)
    if (uint64_t{count[axis]} * size[axis] > UINT32_MAX)
      return fail(why, RT_ERROR_INVALID_ARGUMENT,
                  "an AMD GPU runs fewer than 2^32 threads along each axis of a launch");

  std::vector<void *> values;
  values.reserve(launch->argument_count);
  for (const rt_kernel_argument &argument : std::span(launch->arguments, launch->argument_count))
    values.push_back(const_cast<void *>(argument.value));
  HipCalls calls(why);
  return calls.on(queue->device, [&] {
    calls.next(hip().moduleLaunchKernel, kernel, count[0], count[1], count[2], size[0], size[1],
               size[2], 0U, queue->stream, values.data(), nullptr);
  });
}

rt_code wait(rt_backend_queue *handle, rt_backend_message *why) {
  auto *queue = reinterpret_cast<Queue *>(handle);
  HipCalls calls(why);
  // Even after a failure: the caller is about to reuse the memory that queued copies touch.
  return calls.on(queue->device, [&] { calls.always(hip().streamSynchronize, queue->stream); });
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
      .release = release,
      .load_image = loadImage,
      .unload_image = unloadImage,
      .find_kernel = findKernel,
      .create_queue = createQueue,
      .destroy_queue = destroyQueue,
      .copy = copy,
      .launch = launch,
      .wait = wait,
  };
  return &kTable;
}

} // namespace rt::backends::rocm
