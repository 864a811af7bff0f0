// The table's entries for queues and events, which are HIP's streams and events.
#pragma once

#include "runtime/backend.h"

namespace rt::backends::rocm {

rt_code createQueue(rt_backend_device *device, rt_backend_queue **out, rt_backend_message *why);
rt_code adoptQueue(rt_backend_device *device, void *stream, rt_backend_queue **out,
                   rt_backend_message *why);
rt_code destroyQueue(rt_backend_queue *handle, rt_backend_message *why);
rt_code copy(rt_backend_queue *handle, rt_copy_direction direction, void *to, const void *from,
             size_t size, rt_backend_message *why);
rt_code launch(rt_backend_queue *handle, rt_backend_kernel *kernel, const rt_launch *launch,
               rt_backend_message *why);
rt_code wait(rt_backend_queue *handle, rt_backend_message *why);
rt_code createEvent(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                    rt_backend_message *why);
rt_code destroyEvent(rt_backend_event *handle, rt_backend_message *why);
rt_code recordEvent(rt_backend_queue *handle, rt_backend_event *event, rt_backend_message *why);
rt_code pollEvent(rt_backend_event *event, int32_t *reached, rt_backend_message *why);
rt_code waitEvent(rt_backend_event *event, rt_backend_message *why);
rt_code orderAfter(rt_backend_queue *handle, rt_backend_event *event, rt_backend_message *why);
rt_code secondsBetween(rt_backend_event *start, rt_backend_event *end, double *seconds,
                       rt_backend_message *why);

} // namespace rt::backends::rocm
