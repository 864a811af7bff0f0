#pragma once

#include "engine/device/device.h"

#include <set>

namespace rt {

/// A context's backends. None is asked for its devices, and so none opens a vendor's library,
/// before one of its devices is named or all are listed. Any thread may use it.
class DeviceRegistry {
public:
  DeviceRegistry();

  /// Throws an Error for a path that is not that of a plugin.
  void addPlugins(const std::vector<std::string> &paths);

  /// Null for the CPU. Throws an Error that says why there is no such device.
  std::shared_ptr<Device> find(std::string_view name);
  /// The device that DLPack knows by these numbers. Null if no backend has that type.
  std::shared_ptr<Device> findShared(int32_t type, int32_t index);
  /// The CPU first; null past the last.
  const rt_device *deviceAt(size_t index);
  /// Why a backend has no device, after its name; null past the last such backend.
  const char *problemAt(size_t index);

private:
  struct Backend {
    const rt_backend *table;
    std::vector<std::shared_ptr<Device>> devices{};
    /// Null until it has been asked, and if it has devices.
    const char *problem = nullptr;
  };

  void enumerate(Backend &backend);
  void enumerateAll();

  std::mutex mutex_;
  std::vector<Backend> backends_;
  /// They live as long as the context, although a backend may be asked again.
  std::set<std::string> problems_;
};

} // namespace rt
