#pragma once

#include "artifact/artifact.h"
#include "engine/device/device.h"
#include "engine/device/span.h"

namespace rt {

/// A variant's kernels and constants on a device.
class DeviceProgram {
public:
  /// `code` and `constants` must outlive it.
  DeviceProgram(std::shared_ptr<Device> device, const DeviceCode &code, std::string_view constants);

  Device &device() const { return *device_; }
  const DeviceCode &code() const { return code_; }
  rt_backend_kernel *kernel(size_t index) const { return kernels_[index]; }

  Span hostConstants() const { return hostConstants_; }
  /// Null if no kernel could use them.
  char *deviceConstants() const { return constants_ ? constants_->address() : nullptr; }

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
};

} // namespace rt
