/* Errors, memory, queues and the table. */
#include "plugin.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

rt_code fail(rt_backend_message *why, rt_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(why->text, sizeof why->text, format, arguments);
  va_end(arguments);
  return code;
}

rt_code check(cl_int status, const char *call, rt_backend_message *why) {
  if (status == CL_SUCCESS)
    return RT_OK;
  int no_memory = status == CL_OUT_OF_HOST_MEMORY || status == CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return fail(why, no_memory ? RT_ERROR_OUT_OF_MEMORY : RT_ERROR_DEVICE, "%s failed with status %d",
              call, status);
}

/* Kernels take plain addresses, which a cl_mem buffer does not have. */
static rt_code allocate(rt_backend_device *device, size_t size, void **out,
                        rt_backend_message *why) {
  *out = clSVMAlloc(device->context, CL_MEM_READ_WRITE, size, 64);
  return *out ? RT_OK : fail(why, RT_ERROR_OUT_OF_MEMORY, "clSVMAlloc failed for %zu bytes", size);
}

static rt_code deallocate(rt_backend_device *device, void *memory, rt_backend_message *why) {
  (void)why;
  clSVMFree(device->context, memory);
  return RT_OK;
}

/* OpenCL's queues are in order unless they are told otherwise. */
static rt_code create_queue(rt_backend_device *device, rt_backend_queue **out,
                            rt_backend_message *why) {
  rt_backend_queue *queue = malloc(sizeof *queue);
  if (!queue)
    return check(CL_OUT_OF_HOST_MEMORY, "malloc", why);
  cl_int status = CL_SUCCESS;
  const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  queue->handle = clCreateCommandQueueWithProperties(device->context, device->id, timed, &status);
  if (status == CL_SUCCESS)
    *out = queue;
  else
    free(queue);
  return check(status, "clCreateCommandQueueWithProperties", why);
}

/* The queue keeps a reference to the host's, so that `destroy_queue` serves both kinds. */
static rt_code adopt_queue(rt_backend_device *device, void *stream, rt_backend_queue **out,
                           rt_backend_message *why) {
  cl_context context = NULL;
  cl_command_queue_properties properties = 0;
  if (stream) {
    TRY(clGetCommandQueueInfo, stream, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    TRY(clGetCommandQueueInfo, stream, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  }
  if (context != device->context || (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
    return fail(why, RT_ERROR_INVALID_ARGUMENT,
                "the stream is not an in-order queue of the device's context");
  rt_backend_queue *queue = malloc(sizeof *queue);
  if (!queue)
    return check(CL_OUT_OF_HOST_MEMORY, "malloc", why);
  queue->handle = stream;
  cl_int status = clRetainCommandQueue(queue->handle);
  if (status == CL_SUCCESS)
    *out = queue;
  else
    free(queue);
  return check(status, "clRetainCommandQueue", why);
}

static void *native_context(rt_backend_device *device) { return device->context; }

static rt_code destroy_queue(rt_backend_queue *queue, rt_backend_message *why) {
  cl_command_queue handle = queue->handle;
  free(queue);
  TRY(clReleaseCommandQueue, handle);
  return RT_OK;
}

static rt_code copy(rt_backend_queue *queue, rt_copy_direction direction, void *to,
                    const void *from, size_t size, rt_backend_message *why) {
  (void)direction;
  TRY(clEnqueueSVMMemcpy, queue->handle, CL_FALSE, to, from, size, 0, NULL, NULL);
  return RT_OK;
}

static rt_code wait_for_queue(rt_backend_queue *queue, rt_backend_message *why) {
  TRY(clFinish, queue->handle);
  return RT_OK;
}

const rt_backend *rt_backend_entry(void) {
  static const rt_backend table = {
      .struct_size = sizeof(rt_backend),
      .name = "opencl",
      .count_devices = count_devices,
      .describe_device = describe_device,
      .open_device = open_device,
      .close_device = close_device,
      .allocate = allocate,
      .deallocate = deallocate,
      .load_image = load_image,
      .unload_image = unload_image,
      .find_kernel = find_kernel,
      .create_queue = create_queue,
      .destroy_queue = destroy_queue,
      .copy = copy,
      .launch = launch_kernel,
      .wait = wait_for_queue,
      .create_event = create_event,
      .destroy_event = destroy_event,
      .record_event = record_event,
      .poll_event = poll_event,
      .wait_event = wait_event,
      .order_after = order_after,
      .seconds_between = seconds_between,
      .adopt_queue = adopt_queue,
      .native_context = native_context,
  };
  return &table;
}
