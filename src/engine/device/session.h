#pragma once

#include "engine/device/mirrors.h"
#include "engine/device/program.h"
#include "engine/loader/linker.h"

namespace rt {

/// What a call does on its device. A call's tasks take turns under `mutex`.
class DeviceSession {
public:
  DeviceSession(const Image &image, const StreamSettings &settings);

  /// As abi::Services::launch.
  void launch(int64_t kernel, const int64_t *shape, void *const *args);
  /// The message of the check that a kernel had failed by the latest wait.
  std::optional<std::string> fault() { return program_.describe(mirrors.stream().fault()); }

  /// A timer goes by the device's clock from its first launch on. One with no launch goes by the
  /// host's, less its waits for the device.
  int64_t startTimer();
  void stopTimer(int64_t token, int64_t number, rt_profile_entry sample);

  std::mutex mutex;
  Mirrors mirrors;

private:
  struct Timer {
    int64_t hostStart;
    Event deviceStart{};
  };

  int64_t hostTime();
  std::vector<Mirror> mirrorStrays(const KernelInfo &kernel, void *const *args);
  char *passBuffer(const abi::BufferArgument &buffer, bool written, std::vector<Mirror> &strays);
  void returnStrays(std::vector<Mirror> &strays);

  const DeviceProgram &program_;
  const Image &image_;
  std::map<int64_t, Timer> timers_;
  int64_t timerCount_ = 0;
};

/// What generated code may ask of the engine under a device variant.
abi::Services deviceServices();

} // namespace rt
