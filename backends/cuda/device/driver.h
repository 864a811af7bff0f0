// The part of the CUDA driver's API that we call, all of which CUDA 11 and later have. A test
// compares each number and signature with cuda.h, by the names in this file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace rt::backends::cuda {

using Status = int;
using Address = uint64_t;

constexpr Status kSuccess = 0;      // CUDA_SUCCESS
constexpr Status kOutOfMemory = 2;  // CUDA_ERROR_OUT_OF_MEMORY
constexpr Status kStubLibrary = 34; // CUDA_ERROR_STUB_LIBRARY
constexpr Status kNotFound = 500;   // CUDA_ERROR_NOT_FOUND
constexpr Status kNotReady = 600;   // CUDA_ERROR_NOT_READY

constexpr int kMaxThreadsPerBlock = 1; // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK
constexpr int kMaxBlockSizeX = 2;      // CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X
constexpr int kMaxGridSizeX = 5;       // CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X
constexpr int kCapabilityMajor = 75;   // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kCapabilityMinor = 76;   // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
constexpr int kMaxSharedBytes = 97;    // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN

constexpr int kMaxDynamicSharedBytes = 8; // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
constexpr int kJitErrorLog = 5;           // CU_JIT_ERROR_LOG_BUFFER
constexpr int kJitErrorLogBytes = 6;      // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES

constexpr unsigned kStreamNonBlocking = 1;  // CU_STREAM_NON_BLOCKING
constexpr unsigned kEventWithoutTiming = 2; // CU_EVENT_DISABLE_TIMING

template <typename... Parameters>
struct DriverFunction {
  const char *name;
  Status (*address)(Parameters...) = nullptr;
};

/// Contexts, streams, events, modules and functions are opaque pointers. A device is an int.
struct Driver {
  /// Opened once and never closed, since the driver leaves threads and exit handlers behind.
  static const Driver &get();

  /// Why the library cannot be used; empty if it can.
  std::string obstacle;

  DriverFunction<Status, const char **> getErrorName{"cuGetErrorName"};
  DriverFunction<Status, const char **> getErrorString{"cuGetErrorString"};
  DriverFunction<unsigned> init{"cuInit"};
  DriverFunction<int *> deviceGetCount{"cuDeviceGetCount"};
  DriverFunction<int *, int> deviceGet{"cuDeviceGet"};
  DriverFunction<char *, int, int> deviceGetName{"cuDeviceGetName"};
  DriverFunction<size_t *, int> deviceTotalMem{"cuDeviceTotalMem_v2"};
  DriverFunction<int *, int, int> deviceGetAttribute{"cuDeviceGetAttribute"};
  DriverFunction<void **, int> primaryContextRetain{"cuDevicePrimaryCtxRetain"};
  DriverFunction<int> primaryContextRelease{"cuDevicePrimaryCtxRelease_v2"};
  DriverFunction<void *> contextPush{"cuCtxPushCurrent_v2"};
  DriverFunction<void **> contextPop{"cuCtxPopCurrent_v2"};
  DriverFunction<Address *, size_t> memAlloc{"cuMemAlloc_v2"};
  DriverFunction<Address> memFree{"cuMemFree_v2"};
  DriverFunction<void **, size_t, unsigned> memHostAlloc{"cuMemHostAlloc"};
  DriverFunction<void *> memFreeHost{"cuMemFreeHost"};
  DriverFunction<Address, const void *, size_t, void *> copyToDevice{"cuMemcpyHtoDAsync_v2"};
  DriverFunction<void *, Address, size_t, void *> copyToHost{"cuMemcpyDtoHAsync_v2"};
  DriverFunction<Address, Address, size_t, void *> copyOnDevice{"cuMemcpyDtoDAsync_v2"};
  DriverFunction<void **, const void *, unsigned, int *, void **> moduleLoad{"cuModuleLoadDataEx"};
  DriverFunction<void *> moduleUnload{"cuModuleUnload"};
  DriverFunction<void **, void *, const char *> moduleGetFunction{"cuModuleGetFunction"};
  DriverFunction<void *, int, int> functionSetAttribute{"cuFuncSetAttribute"};
  DriverFunction<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                 void *, void **, void **>
      launchKernel{"cuLaunchKernel"};
  DriverFunction<void **, unsigned> streamCreate{"cuStreamCreate"};
  DriverFunction<void *> streamDestroy{"cuStreamDestroy_v2"};
  DriverFunction<void *> streamSynchronize{"cuStreamSynchronize"};
  DriverFunction<void *, void **> streamGetContext{"cuStreamGetCtx"};
  DriverFunction<void *, void *, unsigned> streamWaitEvent{"cuStreamWaitEvent"};
  DriverFunction<void **, unsigned> eventCreate{"cuEventCreate"};
  DriverFunction<void *> eventDestroy{"cuEventDestroy_v2"};
  DriverFunction<void *, void *> eventRecord{"cuEventRecord"};
  DriverFunction<void *> eventQuery{"cuEventQuery"};
  DriverFunction<void *> eventSynchronize{"cuEventSynchronize"};
  DriverFunction<float *, void *, void *> eventElapsedTime{"cuEventElapsedTime"};
};

inline const Driver &driver() { return Driver::get(); }

} // namespace rt::backends::cuda
