#include "queues.h"

#include "driver_calls.h"
#include "images.h"

#include <memory>
#include <vector>

namespace rt::backends::cuda {
namespace {

struct Queue {
  void *context;
  void *stream = nullptr;
  bool isOurs = true;
};

struct Event {
  void *context;
  void *handle = nullptr;
};

Queue &of(rt_backend_queue *queue) { return *reinterpret_cast<Queue *>(queue); }
Event &of(rt_backend_event *event) { return *reinterpret_cast<Event *>(event); }
Address addressOf(const void *memory) { return reinterpret_cast<Address>(memory); }

template <typename Handle, typename Object>
rt_code handOver(rt_code code, std::unique_ptr<Object> &object, Handle **out) {
  if (code == RT_OK)
    *out = reinterpret_cast<Handle *>(object.release());
  return code;
}

rt_code createQueue(rt_backend_device *device, rt_backend_queue **out, rt_backend_message *why) {
  auto queue = std::make_unique<Queue>(Queue{contextOf(device)});
  return handOver(DriverCalls(why).create(queue->context, queue->stream, driver().streamDestroy,
                                          driver().streamCreate, kStreamNonBlocking),
                  queue, out);
}

rt_code adoptQueue(rt_backend_device *device, void *stream, rt_backend_queue **out,
                   rt_backend_message *why) {
  auto queue = std::make_unique<Queue>(Queue{contextOf(device), stream, /*isOurs=*/false});
  void *owner = nullptr; // of a default stream, the current context
  const rt_code code =
      DriverCalls(why).once(queue->context, driver().streamGetContext, stream, &owner);
  if (code == RT_OK && owner != queue->context)
    return fail(why, RT_ERROR_INVALID_ARGUMENT,
                "the stream belongs to another device, or not to the device's primary context");
  return handOver(code, queue, out);
}

rt_code destroyQueue(rt_backend_queue *handle, rt_backend_message *why) {
  std::unique_ptr<Queue> queue(&of(handle));
  if (!queue->isOurs)
    return RT_OK;
  return DriverCalls(why).finish(queue->context, driver().streamDestroy, queue->stream);
}

rt_code copy(rt_backend_queue *handle, rt_copy_direction direction, void *to, const void *from,
             size_t size, rt_backend_message *why) {
  const Queue &queue = of(handle);
  const auto enqueue = [&](const auto &function, auto target, auto source) {
    return DriverCalls(why).once(queue.context, function, target, source, size, queue.stream);
  };
  if (direction == RT_COPY_TO_DEVICE)
    return enqueue(driver().copyToDevice, addressOf(to), from);
  if (direction == RT_COPY_TO_HOST)
    return enqueue(driver().copyToHost, to, addressOf(from));
  return enqueue(driver().copyOnDevice, addressOf(to), addressOf(from));
}

rt_code launch(rt_backend_queue *queue, rt_backend_kernel *handle, const rt_launch *launch,
               rt_backend_message *why) {
  const Kernel &kernel = *reinterpret_cast<Kernel *>(handle);
  const uint32_t *count = launch->workgroup_count, *size = launch->workgroup_size;
  std::vector<void *> values(launch->argument_count);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = const_cast<void *>(launch->arguments[i].value);
  return DriverCalls(why).once(of(queue).context, driver().launchKernel, kernel.function, count[0],
                               count[1], count[2], size[0], size[1], size[2], kernel.launchBytes,
                               of(queue).stream, values.data(), nullptr);
}

rt_code wait(rt_backend_queue *queue, rt_backend_message *why) {
  return DriverCalls(why).finish(of(queue).context, driver().streamSynchronize, of(queue).stream);
}

rt_code createEvent(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                    rt_backend_message *why) {
  auto event = std::make_unique<Event>(Event{contextOf(device)});
  return handOver(DriverCalls(why).create(event->context, event->handle, driver().eventDestroy,
                                          driver().eventCreate, timed ? 0 : kEventWithoutTiming),
                  event, out);
}

rt_code destroyEvent(rt_backend_event *handle, rt_backend_message *why) {
  std::unique_ptr<Event> event(&of(handle));
  return DriverCalls(why).finish(event->context, driver().eventDestroy, event->handle);
}

rt_code recordEvent(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why) {
  return DriverCalls(why).once(of(queue).context, driver().eventRecord, of(event).handle,
                               of(queue).stream);
}

rt_code pollEvent(rt_backend_event *event, int32_t *reached, rt_backend_message *why) {
  DriverCalls calls(why);
  *reached = 0;
  return calls.in(of(event).context, [&] {
    if (const Status status = driver().eventQuery.address(of(event).handle); status != kNotReady)
      *reached = calls.note(driver().eventQuery.name, status);
  });
}

rt_code waitEvent(rt_backend_event *event, rt_backend_message *why) {
  return DriverCalls(why).finish(of(event).context, driver().eventSynchronize, of(event).handle);
}

rt_code orderAfter(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why) {
  return DriverCalls(why).once(of(queue).context, driver().streamWaitEvent, of(queue).stream,
                               of(event).handle, 0U);
}

rt_code secondsBetween(rt_backend_event *start, rt_backend_event *end, double *seconds,
                       rt_backend_message *why) {
  float milliseconds = 0;
  const rt_code code = DriverCalls(why).once(of(start).context, driver().eventElapsedTime,
                                             &milliseconds, of(start).handle, of(end).handle);
  *seconds = milliseconds / 1000.0;
  return code;
}

} // namespace

void addQueues(rt_backend &table) {
  table.create_queue = createQueue;
  table.adopt_queue = adoptQueue;
  table.destroy_queue = destroyQueue;
  table.copy = copy;
  table.launch = launch;
  table.wait = wait;
  table.create_event = createEvent;
  table.destroy_event = destroyEvent;
  table.record_event = recordEvent;
  table.poll_event = pollEvent;
  table.wait_event = waitEvent;
  table.order_after = orderAfter;
  table.seconds_between = secondsBetween;
}

} // namespace rt::backends::cuda
