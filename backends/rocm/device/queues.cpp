#include "queues.h"

#include "hip_calls.h"

#include <memory>
#include <span>
#include <vector>

namespace rt::backends::rocm {
namespace {

struct Queue {
  int device;
  void *stream = nullptr;
  bool adopted = false;
};

struct Event {
  int device;
  void *handle = nullptr;
};

Event &unwrap(rt_backend_event *event) { return *reinterpret_cast<Event *>(event); }

} // namespace

rt_code createQueue(rt_backend_device *device, rt_backend_queue **out, rt_backend_message *why) {
  auto queue = std::make_unique<Queue>(Queue{indexOf(device)});
  rt_code code = create(queue->device, queue->stream, hip().streamDestroy, why,
                        hip().streamCreateWithFlags, kHipStreamNonBlocking);
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_queue *>(queue.release());
  return code;
}

rt_code adoptQueue(rt_backend_device *device, void *stream, rt_backend_queue **out,
                   rt_backend_message *why) {
  int owner = indexOf(device);
  HipCalls calls(why);
  if (stream && hip().streamGetDevice.address)
    calls.on(owner, [&] { calls.next(hip().streamGetDevice, stream, &owner); });
  if (calls.code() != RT_OK)
    return calls.code();
  if (owner != indexOf(device))
    return fail(why, RT_ERROR_INVALID_ARGUMENT, "the stream belongs to another device");
  *out = reinterpret_cast<rt_backend_queue *>(new Queue{owner, stream, /*adopted=*/true});
  return RT_OK;
}

rt_code destroyQueue(rt_backend_queue *handle, rt_backend_message *why) {
  std::unique_ptr<Queue> queue(reinterpret_cast<Queue *>(handle));
  return queue->adopted ? RT_OK : destroy(queue->device, queue->stream, hip().streamDestroy, why);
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

rt_code createEvent(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                    rt_backend_message *why) {
  auto event = std::make_unique<Event>(Event{indexOf(device)});
  rt_code code = create(event->device, event->handle, hip().eventDestroy, why,
                        hip().eventCreateWithFlags, timed ? 0U : kHipEventDisableTiming);
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_event *>(event.release());
  return code;
}

rt_code destroyEvent(rt_backend_event *handle, rt_backend_message *why) {
  std::unique_ptr<Event> event(&unwrap(handle));
  return destroy(event->device, event->handle, hip().eventDestroy, why);
}

rt_code recordEvent(rt_backend_queue *handle, rt_backend_event *event, rt_backend_message *why) {
  auto *queue = reinterpret_cast<Queue *>(handle);
  HipCalls calls(why);
  return calls.on(queue->device,
                  [&] { calls.next(hip().eventRecord, unwrap(event).handle, queue->stream); });
}

rt_code pollEvent(rt_backend_event *event, int32_t *reached, rt_backend_message *why) {
  HipStatus status = hip().eventQuery.address(unwrap(event).handle);
  *reached = status == kHipSuccess;
  HipCalls calls(why);
  if (status != kHipNotReady)
    calls.note(hip().eventQuery.name, status);
  return calls.code();
}

rt_code waitEvent(rt_backend_event *event, rt_backend_message *why) {
  HipCalls calls(why);
  calls.next(hip().eventSynchronize, unwrap(event).handle);
  return calls.code();
}

rt_code orderAfter(rt_backend_queue *handle, rt_backend_event *event, rt_backend_message *why) {
  auto *queue = reinterpret_cast<Queue *>(handle);
  HipCalls calls(why);
  return calls.on(queue->device, [&] {
    calls.next(hip().streamWaitEvent, queue->stream, unwrap(event).handle, 0U);
  });
}

rt_code secondsBetween(rt_backend_event *start, rt_backend_event *end, double *seconds,
                       rt_backend_message *why) {
  float milliseconds = 0;
  HipCalls calls(why);
  calls.on(unwrap(start).device, [&] {
    calls.next(hip().eventElapsedTime, &milliseconds, unwrap(start).handle, unwrap(end).handle);
  });
  *seconds = milliseconds * 1e-3;
  return calls.code();
}

} // namespace rt::backends::rocm
