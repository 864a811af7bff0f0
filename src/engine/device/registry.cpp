#include "engine/device/registry.h"

#include "engine/device/built_in_backends.h"
#include "engine/device/plugin.h"
#include "engine/threads/float_mode.h"
#include "support/text.h"

#include <algorithm>

namespace rt {

DeviceRegistry::DeviceRegistry() {
  for (const rt_backend *table : backends::builtIn())
    backends_.push_back({table});
}

void DeviceRegistry::addPlugins(const std::vector<std::string> &paths) {
  for (const std::string &path : paths) {
    const rt_backend &table = loadPlugin(path);
    std::scoped_lock lock(mutex_);
    auto namesake = std::ranges::find_if(backends_, [&](const Backend &backend) {
      return std::string_view(backend.table->name) == table.name;
    });
    if (namesake == backends_.end())
      backends_.push_back({&table});
    else if (namesake->table != &table)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "the plugin " + quote(path) + " is called " +
                                                 quote(table.name) + ", as another backend is");
  }
}

void DeviceRegistry::enumerate(Backend &backend) {
  DefaultFloatMode restored; // a vendor's library may turn on flush-to-zero as it loads
  const rt_backend &table = *backend.table;
  try {
    int32_t count = 0;
    callBackend(table.name, table.count_devices, &count);
    if (count <= 0)
      throw Error(RT_ERROR_DEVICE, std::string(table.name) + ": it found no device");
    std::vector<std::shared_ptr<Device>> devices;
    devices.reserve(count);
    for (int32_t index = 0; index < count; ++index)
      devices.push_back(Device::get(table, index));
    backend.devices = std::move(devices);
    backend.problem = nullptr;
  } catch (const Error &error) {
    backend.problem = problems_.insert(error.what()).first->c_str();
  }
}

void DeviceRegistry::enumerateAll() {
  for (Backend &backend : backends_)
    if (backend.devices.empty() && !backend.problem)
      enumerate(backend);
}

std::shared_ptr<Device> DeviceRegistry::find(std::string_view name) {
  if (name == kCpuDevice.name)
    return nullptr;
  auto absence = [&](const std::string &why) {
    return Error(RT_ERROR_NOT_FOUND, "there is no device " + quote(name) + why);
  };
  std::string_view backendName = name.substr(0, name.find(':'));
  std::scoped_lock lock(mutex_);
  std::string known = kCpuDevice.name;
  std::vector<std::string> firsts{known};
  for (Backend &backend : backends_) {
    firsts.push_back(std::string(backend.table->name) + ":0");
    known += std::string(", ") + backend.table->name + ":N";
    if (backend.table->name != backendName)
      continue;
    if (backend.devices.empty()) // again, since the obstacle may have passed
      enumerate(backend);
    if (backend.problem)
      throw absence(std::string(": ") + backend.problem);
    std::string present;
    for (const std::shared_ptr<Device> &device : backend.devices) {
      if (device->name == name)
        return device;
      present += (present.empty() ? "" : ", ") + std::string(device->name);
    }
    throw absence("; its backend has " + present);
  }
  if (name.starts_with("gpu")) // one letter from "cpu", and surely not meant as that
    firsts.clear();
  throw absence("; devices are called " + known +
                didYouMean(name, std::vector<std::string_view>(firsts.begin(), firsts.end())));
}

std::shared_ptr<Device> DeviceRegistry::findShared(int32_t type, int32_t index) {
  std::string name;
  {
    std::scoped_lock lock(mutex_);
    // A plugin comes before a built-in backend, since the host has asked for it.
    for (const Backend &backend : backends_)
      if (type != 0 && completed(*backend.table).dlpack_device_type == type)
        name = backend.table->name;
  }
  return name.empty() ? nullptr : find(name + ":" + std::to_string(index));
}

const rt_device *DeviceRegistry::deviceAt(size_t index) {
  if (index-- == 0)
    return &kCpuDevice;
  std::scoped_lock lock(mutex_);
  enumerateAll();
  for (const Backend &backend : backends_) {
    if (index < backend.devices.size())
      return backend.devices[index].get();
    index -= backend.devices.size();
  }
  return nullptr;
}

const char *DeviceRegistry::problemAt(size_t index) {
  std::scoped_lock lock(mutex_);
  enumerateAll();
  for (const Backend &backend : backends_)
    if (backend.problem && index-- == 0)
      return backend.problem;
  return nullptr;
}

} // namespace rt
