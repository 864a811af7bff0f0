#include "engine/device/device.h"

#include "engine/device/open_device.h"
#include "engine/device/plugin.h"

#include <algorithm>

namespace rt {
namespace {

struct LiveDevices {
  std::mutex mutex;
  std::vector<std::weak_ptr<Device>> all;
};

LiveDevices &liveDevices() {
  // Never destroyed, since a value may be released while the process exits.
  static auto *const devices = new PerProcess<LiveDevices>;
  return devices->get();
}

template <typename Predicate>
std::shared_ptr<Device> findLive(const LiveDevices &devices, Predicate matches) {
  for (const std::weak_ptr<Device> &known : devices.all)
    if (std::shared_ptr<Device> device = known.lock(); device && matches(*device))
      return device;
  return nullptr;
}

} // namespace

std::shared_ptr<Device> Device::get(const rt_backend &backend, int32_t index) {
  LiveDevices &devices = liveDevices();
  std::scoped_lock lock(devices.mutex);
  std::erase_if(devices.all, [](const auto &known) { return known.expired(); });
  std::shared_ptr<Device> device = findLive(devices, [&](const Device &known) {
    return &known.source_ == &backend && known.index_ == index;
  });
  if (!device) {
    device = std::make_shared<Device>(backend, index);
    devices.all.push_back(device);
  }
  return device;
}

std::shared_ptr<Device> Device::behind(const rt_device *handle) {
  LiveDevices &devices = liveDevices();
  std::scoped_lock lock(devices.mutex);
  return findLive(devices, [&](const rt_device &known) { return &known == handle; });
}

Device::Device(const rt_backend &backend, int32_t index)
    : rt_device{}, source_(backend), backend_(completed(backend)), index_(index),
      name_(std::string(backend.name) + ":" + std::to_string(index)) {
  name = name_.c_str();
  info_.struct_size = sizeof info_;
  callBackend(name_, backend.describe_device, index, &info_);
  info_.description[sizeof info_.description - 1] = '\0';
  info_.image_format[sizeof info_.image_format - 1] = '\0';
  info_.older_architectures[sizeof info_.older_architectures - 1] = '\0';
  info_.architecture[sizeof info_.architecture - 1] = '\0';
}

Device::~Device() {
  if (isInherited())
    std::ignore = open_.release();
}

bool Device::isInherited() const { return openedIn_ != 0 && openedIn_ != forkGeneration + 1; }

OpenDevice &Device::open() {
  if (isInherited())
    throw Error(RT_ERROR_DEVICE, name_ + ": a forked child cannot use its parent's device");
  if (openedIn_ == 0) {
    std::scoped_lock lock(mutex_);
    if (openedIn_ == 0) {
      open_ = std::make_unique<OpenDevice>(*this);
      openedIn_ = forkGeneration + 1;
    }
  }
  return *open_;
}

std::string describeDevice(const rt_device *handle) {
  if (handle == &kCpuDevice || Device::behind(handle))
    return std::string("the device ") + handle->name;
  return "an unknown device";
}

} // namespace rt
