// libcuda's functions for errors, devices, contexts and memory.

#include "driver.h"

#include <cstdio>

using namespace rt::ptx;

namespace {

int describeStatus(int status, const char **out, bool asName) {
  static constexpr struct {
    Status status;
    const char *name, *text;
  } kStatuses[] = {{Success, "CUDA_SUCCESS", "no error"},
                   {InvalidValue, "CUDA_ERROR_INVALID_VALUE", "bad argument"},
                   {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
                   {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "not initialized"},
                   {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
                   {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "no context"},
                   {InvalidPtx, "CUDA_ERROR_INVALID_PTX", "bad PTX"},
                   {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "bad handle"},
                   {NotFound, "CUDA_ERROR_NOT_FOUND", "no such name"},
                   {NotReady, "CUDA_ERROR_NOT_READY", "not ready"},
                   {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "bad access"},
                   {MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned access"},
                   {Unknown, "CUDA_ERROR_UNKNOWN", "unknown error"}};
  *out = nullptr;
  for (const auto &known : kStatuses)
    if (known.status == status)
      *out = asName ? known.name : known.text;
  return *out ? Success : InvalidValue;
}

Status ask(const char *function, int device, const std::function<void()> &body) {
  return enter(function, Needs::Driver, [&] {
    contextOfDevice(device);
    body();
  });
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuGetErrorName(int status, const char **out) { return describeStatus(status, out, true); }
int cuGetErrorString(int status, const char **out) { return describeStatus(status, out, false); }

int cuInit(unsigned flags) {
  return enter(__func__, Needs::Driver, [&] {
    if (flags != 0)
      throw Refusal{InvalidValue};
    driver().isInitialized = true;
  });
}

int cuDeviceGetCount(int *count) {
  return ask(__func__, 0, [&] { *count = kDevices; });
}

int cuDeviceGet(int *device, int index) {
  return ask(__func__, index, [&] { *device = index; });
}

int cuDeviceGetName(char *name, int size, int device) {
  return ask(__func__, device, [&] { std::snprintf(name, size, "PTX interpreter %d", device); });
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
  return ask(__func__, device, [&] { *bytes = kMemoryBytes; });
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return ask(__func__, device, [&] {
    const std::map<int, int> attributes = {{1, kMostThreads[0]},    {2, kMostThreads[0]},
                                           {3, kMostThreads[1]},    {4, kMostThreads[2]},
                                           {5, kMostBlocks[0]},     {6, kMostBlocks[1]},
                                           {7, kMostBlocks[2]},     {75, capability() / 10},
                                           {76, capability() % 10}, {97, mostSharedBytes()}};
    *value = attributes.at(attribute);
  });
}

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  return ask(__func__, device, [&] {
    *context = &contextOfDevice(device);
    ++(*context)->users;
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(__func__, Needs::DriverToFinish, [&] {
    Context &context = contextOfDevice(device);
    if (context.users == 0)
      throw Refusal{InvalidContext};
    if (--context.users != 0)
      return;
    context.sticky = Success;
    if (!std::exchange(context.defaultStream, {&context}).work->isIdle())
      throw Fault("the default stream has work that was never waited for");
  });
}

int cuCtxPushCurrent_v2(Context *context) {
  return enter(__func__, Needs::Driver, [&] {
    if (context != &contextOfDevice(0) && context != &contextOfDevice(1))
      throw Refusal{InvalidContext};
    contextStack().push_back(context);
  });
}

int cuCtxPopCurrent_v2(Context **context) {
  return enter(__func__, Needs::DriverToFinish, [&] {
    if (contextStack().empty())
      throw Refusal{InvalidContext};
    if (context)
      *context = contextStack().back();
    contextStack().pop_back();
  });
}

int cuCtxGetCurrent(Context **context) {
  return enter(__func__, Needs::Driver,
               [&] { *context = contextStack().empty() ? nullptr : contextStack().back(); });
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {
  return enter(__func__, Needs::Context, [&] {
    if (size == 0 || size > kMemoryBytes)
      throw Refusal{size == 0 ? InvalidValue : OutOfMemory};
    *address = currentContext().memory.allocate(size);
    driver().allocations[*address] = &currentContext();
    ++driver().allocationsMade;
  });
}

int cuMemFree_v2(uint64_t address) {
  return enter(__func__, Needs::ContextToFinish, [&] {
    requireCurrent(lookUp(driver().allocations, address));
    currentContext().memory.release(address);
    driver().allocations.erase(address);
  });
}

int cuMemHostAlloc(void **memory, size_t size, unsigned) {
  return enter(__func__, Needs::Context, [&] {
    *memory = keep(driver().pinned, std::make_unique<char[]>(size));
    ++driver().allocationsMade;
  });
}

int cuMemFreeHost(void *memory) {
  return enter(__func__, Needs::ContextToFinish, [&] {
    lookUp(driver().pinned, memory);
    driver().pinned.erase(memory);
  });
}
}
#pragma GCC visibility pop
