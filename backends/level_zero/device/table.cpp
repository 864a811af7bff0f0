// Intel GPUs, as the table of backend.h.
#include "queue.h"

#include <cstdio>
#include <memory>

namespace rt::backends::level_zero {
namespace {

template <typename Body>
rt_code guarded(rt_backend_message *why, Body body) {
  auto report = [&](rt_code code, const std::exception &error) {
    std::snprintf(why->text, sizeof why->text, "%s", error.what());
    return code;
  };
  try {
    body();
    return RT_OK;
  } catch (const Error &error) {
    return report(error.code(), error);
  } catch (const std::bad_alloc &error) {
    return report(RT_ERROR_OUT_OF_MEMORY, error);
  } catch (const std::exception &error) {
    return report(RT_ERROR_INTERNAL, error);
  }
}

Device &unwrap(rt_backend_device *device) { return *reinterpret_cast<Device *>(device); }
Event &unwrap(rt_backend_event *event) { return *reinterpret_cast<Event *>(event); }
Image &unwrap(rt_backend_image *image) { return *reinterpret_cast<Image *>(image); }
Kernel &unwrap(rt_backend_kernel *kernel) { return *reinterpret_cast<Kernel *>(kernel); }
Queue &unwrap(rt_backend_queue *queue) { return *reinterpret_cast<Queue *>(queue); }

template <typename Handle>
rt_code destroy(Handle *handle, rt_backend_message *why) {
  using Object = std::remove_reference_t<decltype(unwrap(handle))>;
  return guarded(why, [&] { std::unique_ptr<Object>(&unwrap(handle))->destroy(); });
}

rt_code countDevices(int32_t *count, rt_backend_message *why) {
  return guarded(why, [&] { *count = static_cast<int32_t>(findGpus().size()); });
}

rt_code describeDevice(int32_t index, rt_backend_device_info *info, rt_backend_message *why) {
  return guarded(why, [&] { describe(gpuAt(index), *info); });
}

rt_code openDevice(int32_t index, rt_backend_device **out, rt_backend_message *why) {
  return guarded(why,
                 [&] { *out = reinterpret_cast<rt_backend_device *>(new Device(gpuAt(index))); });
}

rt_code allocate(rt_backend_device *device, size_t size, void **out, rt_backend_message *why) {
  return guarded(why, [&] { *out = unwrap(device).allocate(size); });
}

rt_code allocatePinned(rt_backend_device *device, size_t size, void **out,
                       rt_backend_message *why) {
  return guarded(why, [&] { *out = unwrap(device).allocatePinned(size); });
}

rt_code deallocate(rt_backend_device *device, void *memory, rt_backend_message *why) {
  return guarded(why, [&] { unwrap(device).deallocate(memory); });
}

rt_code loadImage(rt_backend_device *device, const void *bytes, size_t size, const char *buildFlags,
                  rt_backend_image **out, rt_backend_message *why) {
  return guarded(why, [&] {
    *out = reinterpret_cast<rt_backend_image *>(new Image(unwrap(device), bytes, size, buildFlags));
  });
}

rt_code findKernel(rt_backend_image *image, const char *name, rt_backend_kernel **out,
                   rt_backend_message *why) {
  return guarded(
      why, [&] { *out = reinterpret_cast<rt_backend_kernel *>(&unwrap(image).kernel(name)); });
}

rt_code createQueue(rt_backend_device *device, rt_backend_queue **out, rt_backend_message *why) {
  return guarded(why, [&] {
    *out = reinterpret_cast<rt_backend_queue *>(new Queue(unwrap(device), nullptr));
  });
}

rt_code adoptQueue(rt_backend_device *device, void *stream, rt_backend_queue **out,
                   rt_backend_message *why) {
  return guarded(why, [&] {
    if (!stream)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "Level Zero has no default stream");
    *out = reinterpret_cast<rt_backend_queue *>(
        new Queue(unwrap(device), static_cast<ze_command_queue_handle_t>(stream)));
  });
}

void *nativeContext(rt_backend_device *device) { return unwrap(device).context(); }

// The driver tells the direction from the addresses.
rt_code copy(rt_backend_queue *queue, rt_copy_direction, void *to, const void *from, size_t size,
             rt_backend_message *why) {
  return guarded(why, [&] { unwrap(queue).copy(to, from, size); });
}

rt_code launch(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *launch,
               rt_backend_message *why) {
  return guarded(why, [&] { unwrap(queue).launch(unwrap(kernel), *launch); });
}

rt_code wait(rt_backend_queue *queue, rt_backend_message *why) {
  return guarded(why, [&] { unwrap(queue).wait(); });
}

rt_code createEvent(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                    rt_backend_message *why) {
  return guarded(why, [&] {
    *out = reinterpret_cast<rt_backend_event *>(new Event(unwrap(device), timed != 0));
  });
}

rt_code recordEvent(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why) {
  return guarded(why, [&] { unwrap(queue).record(unwrap(event)); });
}

rt_code pollEvent(rt_backend_event *event, int32_t *reached, rt_backend_message *why) {
  return guarded(why, [&] { *reached = unwrap(event).poll(); });
}

rt_code waitEvent(rt_backend_event *event, rt_backend_message *why) {
  return guarded(why, [&] { unwrap(event).wait(); });
}

rt_code orderAfter(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why) {
  return guarded(why, [&] { unwrap(queue).orderAfter(unwrap(event)); });
}

rt_code secondsBetween(rt_backend_event *start, rt_backend_event *end, double *seconds,
                       rt_backend_message *why) {
  return guarded(why, [&] { *seconds = unwrap(end).secondsSince(unwrap(start)); });
}

} // namespace

const rt_backend *table() {
  static constexpr rt_backend kTable{
      .struct_size = sizeof(rt_backend),
      .name = "level_zero",
      .count_devices = countDevices,
      .describe_device = describeDevice,
      .open_device = openDevice,
      .close_device = destroy<rt_backend_device>,
      .allocate = allocate,
      .deallocate = deallocate,
      .load_image = loadImage,
      .unload_image = destroy<rt_backend_image>,
      .find_kernel = findKernel,
      .create_queue = createQueue,
      .destroy_queue = destroy<rt_backend_queue>,
      .copy = copy,
      .launch = launch,
      .wait = wait,
      .create_event = createEvent,
      .destroy_event = destroy<rt_backend_event>,
      .record_event = recordEvent,
      .poll_event = pollEvent,
      .wait_event = waitEvent,
      .order_after = orderAfter,
      .seconds_between = secondsBetween,
      .allocate_pinned = allocatePinned,
      .deallocate_pinned = deallocate,
      .adopt_queue = adoptQueue,
      .native_context = nativeContext,
      // Memory belongs to a context, and DLPack's oneAPI tensors are in SYCL's.
      .dlpack_device_type = 0,
  };
  return &kTable;
}

} // namespace rt::backends::level_zero
