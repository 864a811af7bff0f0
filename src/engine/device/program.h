#pragma once

#include "artifact/artifact.h"
#include "engine/device/device.h"
#include "engine/device/span.h"
#include "engine/profile/profile.h"

#include <optional>

namespace rt {

class DeviceMemory;
struct Timing;

/// A variant's kernels and constants on a device.
class DeviceProgram {
public:
  /// `code` and `constants` must outlive it.
  DeviceProgram(std::shared_ptr<Device> device, const DeviceCode &code, std::string_view constants);
  DeviceProgram(const DeviceProgram &) = delete;
  DeviceProgram &operator=(const DeviceProgram &) = delete;
  /// Waits for the calls that the device is still running.
  ~DeviceProgram();

  Device &device() const { return *device_; }
  const DeviceCode &code() const { return code_; }
  rt_backend_kernel *kernel(size_t index) const { return kernels_[index]; }

  Span hostConstants() const { return hostConstants_; }
  /// Null if no kernel could use them.
  char *deviceConstants() const;

  /// The message of the check that a kernel has failed, if any.
  std::optional<std::string> describe(const abi::DeviceFault &fault) const;

  /// It has the module's profile, which a pending call may add to until the program ends.
  Profile &profile() const { return profile_.get(); }
  /// Adds a timing whose events have been reached.
  void account(const Timing &timing) const;

private:
  struct Unload {
    Device *device;
    void operator()(rt_backend_image *image) const;
  };

  std::shared_ptr<Device> device_;
  const DeviceCode &code_;
  std::vector<std::unique_ptr<rt_backend_image, Unload>> images_;
  std::vector<rt_backend_kernel *> kernels_;
  Span hostConstants_;
  std::unique_ptr<DeviceMemory> constants_;
  mutable PerProcess<Profile> profile_;
};

} // namespace rt
