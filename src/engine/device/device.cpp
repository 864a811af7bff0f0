#include "engine/device/device.h"

#include <algorithm>

namespace rt {
namespace {

constexpr size_t kMostKeptAllocations = 1024;
/// The part of a device's memory that may be kept unused.
constexpr uint64_t kKeptFraction = 4;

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
    return &known.backend_ == &backend && known.index_ == index;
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
    : rt_device{}, backend_(backend), index_(index),
      name_(std::string(backend.name) + ":" + std::to_string(index)) {
  name = name_.c_str();
  info_.struct_size = sizeof info_;
  callBackend(name_, backend.describe_device, index, &info_);
  info_.name[sizeof info_.name - 1] = '\0';
  info_.image_format[sizeof info_.image_format - 1] = '\0';
  info_.older_architectures[sizeof info_.older_architectures - 1] = '\0';
  info_.architecture[sizeof info_.architecture - 1] = '\0';
}

Device::~Device() {
  if (openedIn_ == 0 || isInherited())
    return;
  for (IdleQueue queue : queues_)
    destroyQueue(queue);
  for (auto [bytes, address] : kept_)
    tryBackend(backend_.release, handle_, address);
  tryBackend(backend_.close_device, handle_);
}

bool Device::isInherited() const { return openedIn_ != 0 && openedIn_ != forkGeneration + 1; }

rt_backend_device *Device::handle() {
  if (isInherited())
    throw Error(RT_ERROR_DEVICE, name_ + ": a forked child cannot use its parent's device");
  if (openedIn_ == 0) {
    std::scoped_lock lock(mutex_);
    if (openedIn_ == 0) {
      callBackend(name_, backend_.open_device, index_, &handle_);
      openedIn_ = forkGeneration + 1;
    }
  }
  return handle_;
}

IdleQueue Device::takeQueue() {
  rt_backend_device *device = handle();
  IdleQueue queue;
  if (std::scoped_lock lock(mutex_); !queues_.empty()) {
    queue = queues_.back();
    queues_.pop_back();
    return queue;
  }
  callBackend(name_, backend_.create_queue, device, &queue.handle);
  return queue;
}

void Device::keepQueue(IdleQueue queue) noexcept {
  try {
    std::scoped_lock lock(mutex_);
    queues_.push_back(queue);
  } catch (const std::exception &) {
    destroyQueue(queue);
  }
}

void Device::destroyQueue(IdleQueue queue) noexcept {
  tryBackend(backend_.destroy_queue, queue.handle);
  if (queue.record)
    tryBackend(backend_.release, handle_, queue.record);
}

char *Device::takeMemory(uint64_t &bytes) {
  rt_backend_device *device = handle();
  if (bytes > info_.memory_bytes && info_.memory_bytes != 0)
    throw Error(RT_ERROR_OUT_OF_MEMORY, name_ + ": an allocation of " + std::to_string(bytes) +
                                            " bytes is larger than the device's memory");
  bytes = std::max<uint64_t>(bytes + (-bytes % abi::kAlignment), abi::kAlignment);
  {
    std::scoped_lock lock(mutex_);
    if (auto found = kept_.lower_bound(bytes);
        found != kept_.end() && isCloseFit(found->first, bytes)) {
      bytes = found->first;
      keptBytes_ -= bytes;
      return kept_.extract(found).mapped();
    }
  }
  void *address = nullptr;
  try {
    callBackend(name_, backend_.allocate, device, bytes, &address);
  } catch (const Error &error) {
    if (error.code() != RT_ERROR_OUT_OF_MEMORY || !releaseKeptMemory())
      throw;
    callBackend(name_, backend_.allocate, device, bytes, &address);
  }
  return static_cast<char *>(address);
}

void Device::keepMemory(char *address, uint64_t bytes) noexcept {
  if (isInherited())
    return;
  try {
    std::scoped_lock lock(mutex_);
    if (kept_.size() < kMostKeptAllocations &&
        keptBytes_ + bytes <= info_.memory_bytes / kKeptFraction) {
      kept_.emplace(bytes, address);
      keptBytes_ += bytes;
      return;
    }
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): it is released instead
  }
  tryBackend(backend_.release, handle_, address);
}

/// False if there was none.
bool Device::releaseKeptMemory() {
  std::scoped_lock lock(mutex_);
  bool any = !kept_.empty();
  while (!kept_.empty()) {
    auto entry = kept_.extract(kept_.begin());
    keptBytes_ -= entry.key();
    callBackend(name_, backend_.release, handle_, entry.mapped());
  }
  return any;
}

std::string describeDevice(const rt_device *handle) {
  if (handle == &kCpuDevice || Device::behind(handle))
    return std::string("the device ") + handle->name;
  return "an unknown device";
}

} // namespace rt
