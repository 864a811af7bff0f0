/* Finding, describing and opening devices. */
#include "plugin.h"

#include <CL/cl_ext.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

static rt_code is_usable(cl_device_id id, int *usable, rt_backend_message *why) {
  char languages[1024] = "";
  cl_device_svm_capabilities memory = 0;
  *usable = 0;
  cl_int status = clGetDeviceInfo(id, CL_DEVICE_IL_VERSION, sizeof languages, languages, NULL);
  if (status == CL_INVALID_VALUE) /* older than OpenCL 2.1 */
    return RT_OK;
  if (status != CL_SUCCESS)
    return check(status, "clGetDeviceInfo", why);
  TRY(clGetDeviceInfo, id, CL_DEVICE_SVM_CAPABILITIES, sizeof memory, &memory, NULL);
  *usable = strstr(languages, "SPIR-V") && (memory & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
  return RT_OK;
}

/* Adds the platform's usable devices to the `*count` that are in `found`. */
static rt_code add_devices(cl_platform_id platform, cl_device_id *found, int32_t *count,
                           rt_backend_message *why) {
  cl_device_id ids[MAX_DEVICES];
  cl_uint id_count = 0;
  cl_int status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &id_count);
  if (status == CL_DEVICE_NOT_FOUND)
    return RT_OK;
  rt_code code = check(status, "clGetDeviceIDs", why);
  for (cl_uint i = 0; code == RT_OK && i < id_count && i < MAX_DEVICES; ++i) {
    int usable = 0;
    code = is_usable(ids[i], &usable, why);
    if (usable && *count < MAX_DEVICES)
      found[(*count)++] = ids[i];
  }
  return code;
}

static rt_code list_devices(cl_device_id *found, int32_t *count, rt_backend_message *why) {
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint platform_count = 0;
  cl_int status = clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR)
    return fail(why, RT_ERROR_UNAVAILABLE, "clGetPlatformIDs finds no OpenCL driver");
  rt_code code = check(status, "clGetPlatformIDs", why);
  *count = 0;
  for (cl_uint i = 0; code == RT_OK && i < platform_count && i < MAX_PLATFORMS; ++i)
    code = add_devices(platforms[i], found, count, why);
  if (code == RT_OK && *count == 0)
    return fail(why, RT_ERROR_UNAVAILABLE, "no OpenCL device has SPIR-V and shared virtual memory");
  return code;
}

static rt_code device_at(int32_t index, cl_device_id *id, rt_backend_message *why) {
  cl_device_id found[MAX_DEVICES];
  int32_t count = 0;
  rt_code code = list_devices(found, &count, why);
  if (code != RT_OK)
    return code;
  if (index < 0 || index >= count)
    return fail(why, RT_ERROR_NOT_FOUND, "there is no device %d: OpenCL has %d", index, count);
  *id = found[index];
  return RT_OK;
}

rt_code count_devices(int32_t *count, rt_backend_message *why) {
  cl_device_id found[MAX_DEVICES];
  return list_devices(found, count, why);
}

rt_code describe_device(int32_t index, rt_backend_device_info *info, rt_backend_message *why) {
  cl_device_id id = NULL;
  rt_code code = device_at(index, &id, why);
  if (code != RT_OK)
    return code;
  size_t threads = 0, sizes[3];
  TRY(clGetDeviceInfo, id, CL_DEVICE_NAME, sizeof info->description, info->description, NULL);
  TRY(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &info->memory_bytes, NULL);
  TRY(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong),
      &info->max_workgroup_memory_bytes, NULL);
  TRY(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof threads, &threads, NULL);
  TRY(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sizes, sizes, NULL);
  snprintf(info->image_format, sizeof info->image_format, "spirv");
  info->max_workgroup_threads = (uint32_t)threads;
  for (int i = 0; i < 3; ++i) {
    info->max_workgroup_size[i] = (uint32_t)sizes[i];
    info->max_workgroup_count[i] = INT32_MAX; /* OpenCL states no limit */
  }
  return RT_OK;
}

rt_code open_device(int32_t index, rt_backend_device **out, rt_backend_message *why) {
  cl_device_id id = NULL;
  rt_code code = device_at(index, &id, why);
  if (code != RT_OK)
    return code;
  rt_backend_device *device = malloc(sizeof *device);
  if (!device)
    return check(CL_OUT_OF_HOST_MEMORY, "malloc", why);
  cl_int status = CL_SUCCESS;
  device->id = id;
  device->context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
  if (status == CL_SUCCESS)
    *out = device;
  else
    free(device);
  return check(status, "clCreateContext", why);
}

rt_code close_device(rt_backend_device *device, rt_backend_message *why) {
  cl_context context = device->context;
  free(device);
  TRY(clReleaseContext, context);
  return RT_OK;
}
