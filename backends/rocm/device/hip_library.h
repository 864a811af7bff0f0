// The part of the HIP runtime that we call. HIP 5, 6 and 7 agree on all of it but the layout of a
// device's properties.
#pragma once

#include <cstddef>
#include <string>

namespace rt::backends::rocm {

using HipStatus = int;
constexpr HipStatus kHipSuccess = 0;
constexpr HipStatus kHipOutOfMemory = 2;
constexpr HipStatus kHipNotFound = 500;
constexpr HipStatus kHipNotReady = 600;

constexpr int kHipMaxBlockSizeX = 26; // Y and Z follow
constexpr int kHipMaxGridSizeX = 29;  // likewise
constexpr int kHipMaxThreadsPerBlock = 56;
constexpr int kHipMaxSharedMemoryPerBlock = 74;

constexpr int kHipHostToDevice = 1;
constexpr int kHipDeviceToHost = 2;
constexpr int kHipDeviceToDevice = 3;

constexpr unsigned kHipStreamNonBlocking = 1;
constexpr unsigned kHipEventDisableTiming = 2;

template <typename... Parameters>
struct HipFunction {
  const char *name;
  HipStatus (*address)(Parameters...) = nullptr;
};

/// Streams, events, modules and functions are opaque pointers.
struct HipLibrary {
  /// Opened once and never closed, since HIP leaves threads and exit handlers behind.
  static const HipLibrary &get();

  /// Why the library cannot be used; empty if it can.
  std::string obstacle;
  /// Where a device's properties hold its architecture. Its name comes first.
  size_t architectureOffset = 0;

  const char *(*errorName)(HipStatus) = nullptr;
  HipFunction<> getLastError{"hipGetLastError"};
  HipFunction<int *> getDeviceCount{"hipGetDeviceCount"};
  HipFunction<int *> getDevice{"hipGetDevice"};
  HipFunction<int> setDevice{"hipSetDevice"};
  HipFunction<void *, int> getDeviceProperties{"hipGetDevicePropertiesR0600"};
  HipFunction<int *, int, int> deviceGetAttribute{"hipDeviceGetAttribute"};
  HipFunction<size_t *, int> deviceTotalMem{"hipDeviceTotalMem"};
  HipFunction<void **, size_t> malloc{"hipMalloc"};
  HipFunction<void *> free{"hipFree"};
  HipFunction<void **, size_t, unsigned> hostMalloc{"hipHostMalloc"};
  HipFunction<void *> hostFree{"hipHostFree"};
  HipFunction<void *, const void *, size_t, int, void *> memcpyAsync{"hipMemcpyAsync"};
  HipFunction<void **, const void *> moduleLoadData{"hipModuleLoadData"};
  HipFunction<void *> moduleUnload{"hipModuleUnload"};
  HipFunction<void **, void *, const char *> moduleGetFunction{"hipModuleGetFunction"};
  HipFunction<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
              void **, void **>
      moduleLaunchKernel{"hipModuleLaunchKernel"};
  HipFunction<void **, unsigned> streamCreateWithFlags{"hipStreamCreateWithFlags"};
  HipFunction<void *> streamDestroy{"hipStreamDestroy"};
  HipFunction<void *> streamSynchronize{"hipStreamSynchronize"};
  HipFunction<void *, void *, unsigned> streamWaitEvent{"hipStreamWaitEvent"};
  /// Null in early releases of HIP 5.
  HipFunction<void *, int *> streamGetDevice{"hipStreamGetDevice"};
  HipFunction<void **, unsigned> eventCreateWithFlags{"hipEventCreateWithFlags"};
  HipFunction<void *> eventDestroy{"hipEventDestroy"};
  HipFunction<void *, void *> eventRecord{"hipEventRecord"};
  HipFunction<void *> eventQuery{"hipEventQuery"};
  HipFunction<void *> eventSynchronize{"hipEventSynchronize"};
  HipFunction<float *, void *, void *> eventElapsedTime{"hipEventElapsedTime"};
};

} // namespace rt::backends::rocm
