// A layer of the OpenCL loader, between the example plugin and PoCL. It counts, and injects
// failures.
#pragma GCC visibility push(default)
#include <CL/cl_layer.h>
#pragma GCC visibility pop

#include "../control_state.h"
#include "../old_pocl/with_spirv.h"

#include <algorithm>
#include <cstring>
#include <tuple>

using rt::test_gpus::controls;
using rt::test_gpus::failures;

namespace {

constexpr cl_int kInjected = CL_OUT_OF_RESOURCES;
cl_icd_dispatch below, layer;

template <typename Call, typename... Arguments>
cl_int query(const char *name, Call call, Arguments... arguments) {
  return failures().strikes(name) ? kInjected : call(arguments...);
}

template <typename Call, typename... Arguments>
auto create(const char *name, Call call, Arguments... arguments) -> decltype(call(arguments...)) {
  if (failures().strikes(name)) {
    auto last = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
    if constexpr (std::is_same_v<decltype(last), cl_int *>)
      *last = kInjected;
    return nullptr;
  }
  auto object = call(arguments...);
  controls().liveObjects += object != nullptr;
  return object;
}

template <typename Call, typename Object>
cl_int release(const char *name, Call call, Object object) {
  --controls().liveObjects;
  const cl_int status = call(object);
  return failures().strikes(name) ? kInjected : status;
}

template <typename Call, typename... Arguments>
cl_int launch(const char *name, Call call, Arguments... arguments) {
  const cl_int status = query(name, call, arguments...);
  controls().launches += status == CL_SUCCESS;
  return status;
}

/// For a call that gives a reference without returning it.
template <typename Call, typename... Arguments>
cl_int retain(const char *name, Call call, Arguments... arguments) {
  const cl_int status = query(name, call, arguments...);
  controls().liveObjects += status == CL_SUCCESS;
  return status;
}

template <typename Call, typename... Arguments>
cl_int wait(const char *name, Call call, Arguments... arguments) {
  ++controls().waits;
  const cl_int status = call(arguments...);
  return failures().strikes(name) ? kInjected : status;
}

void intercept() {
#define RT_INTERCEPT(kind, name)                                                                   \
  layer.name = [](auto... arguments) { return kind(#name, below.name, arguments...); }
  RT_INTERCEPT(query, clGetPlatformIDs);
  RT_INTERCEPT(query, clGetDeviceIDs);
  RT_INTERCEPT(query, clGetDeviceInfo);
  RT_INTERCEPT(query, clBuildProgram);
  RT_INTERCEPT(query, clSetKernelArg);
  RT_INTERCEPT(query, clSetKernelArgSVMPointer);
  RT_INTERCEPT(query, clEnqueueSVMMemcpy);
  RT_INTERCEPT(query, clEnqueueBarrierWithWaitList);
  RT_INTERCEPT(query, clFlush);
  RT_INTERCEPT(query, clGetCommandQueueInfo);
  RT_INTERCEPT(query, clGetEventInfo);
  RT_INTERCEPT(query, clGetEventProfilingInfo);
  RT_INTERCEPT(retain, clEnqueueMarkerWithWaitList);
  RT_INTERCEPT(retain, clRetainCommandQueue);
  RT_INTERCEPT(create, clCreateContext);
  RT_INTERCEPT(create, clCreateCommandQueueWithProperties);
  RT_INTERCEPT(create, clCreateProgramWithIL);
  RT_INTERCEPT(create, clCreateKernel);
  RT_INTERCEPT(release, clReleaseContext);
  RT_INTERCEPT(release, clReleaseCommandQueue);
  RT_INTERCEPT(release, clReleaseProgram);
  RT_INTERCEPT(release, clReleaseKernel);
  RT_INTERCEPT(release, clReleaseEvent);
  RT_INTERCEPT(launch, clEnqueueNDRangeKernel);
  RT_INTERCEPT(wait, clFinish);
  RT_INTERCEPT(wait, clWaitForEvents);
#undef RT_INTERCEPT
  layer.clSVMAlloc = [](auto... arguments) {
    ++controls().allocations;
    return create("clSVMAlloc", below.clSVMAlloc, arguments...);
  };
  layer.clSVMFree = [](cl_context context, void *memory) {
    --controls().liveObjects;
    below.clSVMFree(context, memory);
  };
}

} // namespace

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *value, size_t *sizeOut) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (what != CL_LAYER_API_VERSION || (value && size < sizeof version))
    return CL_INVALID_VALUE;
  if (value)
    std::memcpy(value, &version, sizeof version);
  if (sizeOut)
    *sizeOut = sizeof version;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entryCount, const cl_icd_dispatch *target, cl_uint *entryCountOut,
                   const cl_icd_dispatch **out) {
  *entryCountOut = std::min<size_t>(entryCount, sizeof below / sizeof(void *));
  std::memcpy(&below, target, *entryCountOut * sizeof(void *));
  layer = below = rt::test_gpus::withSpirv(below);
  intercept();
  *out = &layer;
  return CL_SUCCESS;
}
