/* A backend over OpenCL, for devices that take SPIR-V and have shared virtual memory. */
#ifndef RT_OPENCL_PLUGIN_H
#define RT_OPENCL_PLUGIN_H

#include <runtime/backend.h>

#include <CL/cl.h>

struct rt_backend_device {
  cl_device_id id;
  cl_context context;
};

struct rt_backend_queue {
  cl_command_queue handle;
};

/* Writes the message, and returns `code`. */
__attribute__((format(printf, 3, 4))) rt_code fail(rt_backend_message *why, rt_code code,
                                                   const char *format, ...);
/* RT_OK for CL_SUCCESS; otherwise a failure that names `call`. */
rt_code check(cl_int status, const char *call, rt_backend_message *why);

/* Calls an OpenCL function, and returns from the caller if it fails. */
#define TRY(function, ...)                                                                         \
  do {                                                                                             \
    rt_code tried = check(function(__VA_ARGS__), #function, why);                                  \
    if (tried != RT_OK)                                                                            \
      return tried;                                                                                \
  } while (0)

/* devices.c */
rt_code count_devices(int32_t *count, rt_backend_message *why);
rt_code describe_device(int32_t index, rt_backend_device_info *info, rt_backend_message *why);
rt_code open_device(int32_t index, rt_backend_device **out, rt_backend_message *why);
rt_code close_device(rt_backend_device *device, rt_backend_message *why);

/* events.c */
rt_code create_event(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                     rt_backend_message *why);
rt_code destroy_event(rt_backend_event *event, rt_backend_message *why);
rt_code record_event(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why);
rt_code poll_event(rt_backend_event *event, int32_t *reached, rt_backend_message *why);
rt_code wait_event(rt_backend_event *event, rt_backend_message *why);
rt_code order_after(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why);
rt_code seconds_between(rt_backend_event *start, rt_backend_event *end, double *seconds,
                        rt_backend_message *why);

/* kernels.c */
rt_code load_image(rt_backend_device *device, const void *bytes, size_t size,
                   const char *build_flags, rt_backend_image **out, rt_backend_message *why);
rt_code unload_image(rt_backend_image *image, rt_backend_message *why);
rt_code find_kernel(rt_backend_image *image, const char *name, rt_backend_kernel **out,
                    rt_backend_message *why);
rt_code launch_kernel(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *launch,
                      rt_backend_message *why);

#endif
