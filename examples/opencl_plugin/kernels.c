/* Building images, and launching their kernels. */
#include "plugin.h"

#include <pthread.h>
#include <stdlib.h>

struct rt_backend_image {
  cl_program program;
  /* Guards the list, and each kernel's arguments until a queue has copied them. */
  pthread_mutex_t mutex;
  rt_backend_kernel *kernels;
};

struct rt_backend_kernel {
  cl_kernel handle;
  rt_backend_image *image;
  rt_backend_kernel *next;
};

static rt_code build(cl_program program, cl_device_id id, const char *flags,
                     rt_backend_message *why) {
  cl_int status = clBuildProgram(program, 1, &id, flags, NULL, NULL);
  if (status == CL_SUCCESS)
    return RT_OK;
  size_t size = 0;
  char *log = NULL;
  int has_log =
      clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) == CL_SUCCESS &&
      (log = calloc(size + 1, 1)) &&
      clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL) == CL_SUCCESS;
  fail(why, RT_ERROR_DEVICE, "clBuildProgram failed with status %d: %s", status,
       has_log ? log : "no log");
  free(log);
  return RT_ERROR_DEVICE;
}

rt_code load_image(rt_backend_device *device, const void *bytes, size_t size,
                   const char *build_flags, rt_backend_image **out, rt_backend_message *why) {
  cl_int status = CL_SUCCESS;
  cl_program program = clCreateProgramWithIL(device->context, bytes, size, &status);
  if (status != CL_SUCCESS)
    return check(status, "clCreateProgramWithIL", why);
  rt_code code = build(program, device->id, build_flags, why);
  rt_backend_image *image = code == RT_OK ? calloc(1, sizeof *image) : NULL;
  if (!image) {
    clReleaseProgram(program);
    return code == RT_OK ? check(CL_OUT_OF_HOST_MEMORY, "calloc", why) : code;
  }
  image->program = program;
  pthread_mutex_init(&image->mutex, NULL);
  *out = image;
  return RT_OK;
}

/* Goes on after a failure, since it is not called twice. */
rt_code unload_image(rt_backend_image *image, rt_backend_message *why) {
  rt_code code = RT_OK;
  while (image->kernels) {
    rt_backend_kernel *kernel = image->kernels;
    image->kernels = kernel->next;
    cl_int status = clReleaseKernel(kernel->handle);
    if (code == RT_OK)
      code = check(status, "clReleaseKernel", why);
    free(kernel);
  }
  cl_int status = clReleaseProgram(image->program);
  pthread_mutex_destroy(&image->mutex);
  free(image);
  return code == RT_OK ? check(status, "clReleaseProgram", why) : code;
}

rt_code find_kernel(rt_backend_image *image, const char *name, rt_backend_kernel **out,
                    rt_backend_message *why) {
  rt_backend_kernel *kernel = malloc(sizeof *kernel);
  if (!kernel)
    return check(CL_OUT_OF_HOST_MEMORY, "malloc", why);
  cl_int status = CL_SUCCESS;
  kernel->handle = clCreateKernel(image->program, name, &status);
  if (status != CL_SUCCESS) {
    free(kernel);
    return fail(why, status == CL_INVALID_KERNEL_NAME ? RT_ERROR_NOT_FOUND : RT_ERROR_DEVICE,
                "clCreateKernel failed with status %d for '%s'", status, name);
  }
  kernel->image = image;
  pthread_mutex_lock(&image->mutex);
  kernel->next = image->kernels;
  image->kernels = kernel;
  pthread_mutex_unlock(&image->mutex);
  *out = kernel;
  return RT_OK;
}

static rt_code enqueue(cl_command_queue queue, cl_kernel kernel, const rt_launch *launch,
                       rt_backend_message *why) {
  for (cl_uint i = 0; i < launch->argument_count; ++i) {
    const rt_kernel_argument *argument = &launch->arguments[i];
    if (argument->kind == RT_KERNEL_POINTER)
      TRY(clSetKernelArgSVMPointer, kernel, i, *(void *const *)argument->value);
    else
      TRY(clSetKernelArg, kernel, i, argument->size, argument->value);
  }
  size_t local[3], global[3];
  for (int i = 0; i < 3; ++i) {
    local[i] = launch->workgroup_size[i];
    global[i] = local[i] * launch->workgroup_count[i];
  }
  TRY(clEnqueueNDRangeKernel, queue, kernel, 3, NULL, global, local, 0, NULL, NULL);
  return RT_OK;
}

rt_code launch_kernel(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *launch,
                      rt_backend_message *why) {
  pthread_mutex_lock(&kernel->image->mutex);
  rt_code code = enqueue(queue->handle, kernel->handle, launch, why);
  pthread_mutex_unlock(&kernel->image->mutex);
  return code;
}
