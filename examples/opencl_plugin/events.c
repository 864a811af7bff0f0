/* Events, which let a call return before its work is done. A backend may leave them out. */
#include "plugin.h"

#include <stdlib.h>

/* OpenCL makes a new event for each command, so this holds the latest. */
struct rt_backend_event {
  cl_event marker;
};

rt_code create_event(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                     rt_backend_message *why) {
  (void)device;
  (void)timed; /* that is up to the queue */
  *out = calloc(1, sizeof **out);
  return *out ? RT_OK : check(CL_OUT_OF_HOST_MEMORY, "calloc", why);
}

rt_code destroy_event(rt_backend_event *event, rt_backend_message *why) {
  cl_event marker = event->marker;
  free(event);
  if (marker)
    TRY(clReleaseEvent, marker);
  return RT_OK;
}

rt_code record_event(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why) {
  cl_event earlier = event->marker;
  event->marker = NULL;
  if (earlier)
    TRY(clReleaseEvent, earlier);
  TRY(clEnqueueMarkerWithWaitList, queue->handle, 0, NULL, &event->marker);
  TRY(clFlush, queue->handle);
  return RT_OK;
}

rt_code poll_event(rt_backend_event *event, int32_t *reached, rt_backend_message *why) {
  cl_int state = CL_QUEUED;
  TRY(clGetEventInfo, event->marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  *reached = state == CL_COMPLETE;
  return state < 0 ? check(state, "a command", why) : RT_OK;
}

rt_code wait_event(rt_backend_event *event, rt_backend_message *why) {
  TRY(clWaitForEvents, 1, &event->marker);
  return RT_OK;
}

rt_code order_after(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why) {
  TRY(clEnqueueBarrierWithWaitList, queue->handle, 1, &event->marker, NULL);
  return RT_OK;
}

rt_code seconds_between(rt_backend_event *start, rt_backend_event *end, double *seconds,
                        rt_backend_message *why) {
  cl_ulong from = 0, to = 0;
  TRY(clGetEventProfilingInfo, start->marker, CL_PROFILING_COMMAND_END, sizeof from, &from, NULL);
  TRY(clGetEventProfilingInfo, end->marker, CL_PROFILING_COMMAND_END, sizeof to, &to, NULL);
  *seconds = (double)(to - from) * 1e-9;
  return RT_OK;
}
