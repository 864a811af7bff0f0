#pragma once

#include "engine/device/mirrors.h"
#include "engine/device/program.h"
#include "engine/loader/linker.h"

namespace rt {

/// What a call does on its device. A call's tasks take turns under `mutex`.
class DeviceSession {
public:
  DeviceSession(const DeviceProgram &program, const Image &image, uint64_t memoryLimit);

  /// As abi::Services::launch.
  void launch(int64_t kernel, const int64_t *shape, void *const *args);
  /// The message of the check that a kernel had failed by the latest wait.
  std::optional<std::string> fault();

  std::mutex mutex;
  Mirrors mirrors;

private:
  std::vector<Mirror> mirrorStrays(const KernelInfo &kernel, void *const *args);
  char *passBuffer(const abi::BufferArgument &buffer, bool written, std::vector<Mirror> &strays);
  void returnStrays(std::vector<Mirror> &strays);

  const DeviceProgram &program_;
  const Image &image_;
};

/// What generated code may ask of the engine under a device variant.
abi::Services deviceServices();

} // namespace rt
