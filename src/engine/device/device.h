// One device of a backend.
#pragma once

#include "engine/device/cpu.h"
#include "engine/device/driver.h"

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace rt {

class OpenDevice;

/// What the `target` option calls code of this kind.
inline std::string targetName(const std::string &imageFormat, const std::string &architecture) {
  return imageFormat + ":" + (architecture.empty() ? "generic" : architecture);
}

/// All contexts share it. It is opened at its first use, and closed when the last context, module
/// and value have let go of it. Any thread may use it.
class Device : public rt_device, public std::enable_shared_from_this<Device> {
public:
  static std::shared_ptr<Device> get(const rt_backend &backend, int32_t index);
  /// Null unless `handle`, which may be any address, is that of a device of a backend.
  static std::shared_ptr<Device> behind(const rt_device *handle);

  Device(const rt_backend &backend, int32_t index);
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  ~Device();

  /// With null for the entries that it lacks.
  const rt_backend &backend() const { return backend_; }
  int32_t index() const { return index_; }
  const rt_backend_device_info &info() const { return info_; }
  std::string target() const { return targetName(info_.image_format, info_.architecture); }
  /// A forked child must leave its parent's driver alone.
  bool isInherited() const;

  /// Opens it if need be.
  OpenDevice &open();

private:
  const rt_backend &source_;
  rt_backend backend_{};
  int32_t index_;
  std::string name_;
  rt_backend_device_info info_{};

  std::mutex mutex_;
  std::unique_ptr<OpenDevice> open_;
  /// The fork generation that opened it, plus one.
  std::atomic<uint32_t> openedIn_ = 0;
};

inline bool isOnHost(const rt_value &value) { return !value.device || value.device == &kCpuDevice; }

/// For a message: "the device rocm:0", or "an unknown device".
std::string describeDevice(const rt_device *handle);

} // namespace rt
