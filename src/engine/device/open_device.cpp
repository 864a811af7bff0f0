#include "engine/device/open_device.h"

namespace rt {
namespace {

/// The part of a device's memory that may be kept unused.
constexpr uint64_t kKeptFraction = 4;
constexpr uint64_t kMostKeptPinnedBytes = uint64_t{512} << 20;

} // namespace

OpenDevice::Connection::Connection(const Device &device) : Driver{device.backend(), device.name} {
  callBackend(name, table.open_device, device.index(), &handle);
}

OpenDevice::OpenDevice(const Device &device)
    : connection_(device), events(connection_),
      memory(connection_, connection_.table.allocate, connection_.table.deallocate,
             device.info().memory_bytes / kKeptFraction),
      pinned(connection_, connection_.table.allocate_pinned, connection_.table.deallocate_pinned,
             kMostKeptPinnedBytes),
      timeline(events), memoryBytes_(device.info().memory_bytes) {}

OpenDevice::~OpenDevice() {
  try {
    timeline.finishAll(nullptr);
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the host has no memory left
  }
}

PooledMemory OpenDevice::allocate(uint64_t bytes, std::optional<Lane> lane,
                                  const Interruption *interruption) {
  if (bytes > memoryBytes_ && memoryBytes_ != 0)
    throw Error(RT_ERROR_OUT_OF_MEMORY, std::string(driver().name) + ": an allocation of " +
                                            std::to_string(bytes) +
                                            " bytes is larger than the device's memory");
  try {
    return memory.take(bytes, lane);
  } catch (const Error &error) {
    if (error.code() != RT_ERROR_OUT_OF_MEMORY)
      throw;
    timeline.finishAll(nullptr, interruption);
    if (!memory.releaseIdle())
      throw;
  }
  return memory.take(bytes, lane);
}

OwnQueue OpenDevice::takeQueue(bool willWait) {
  {
    std::scoped_lock lock(mutex_);
    auto chosen = std::find_if(queues_.rbegin(), queues_.rend(), [&](const OwnQueue &queue) {
      return (!queue.latest || queue.latest->done) == willWait;
    });
    if (chosen == queues_.rend() && !willWait)
      chosen = queues_.rbegin();
    if (chosen != queues_.rend()) {
      OwnQueue queue = std::move(*chosen);
      queues_.erase(std::prev(chosen.base()));
      return queue;
    }
  }
  rt_backend_queue *created = nullptr;
  callBackend(driver().name, driver().table.create_queue, driver().handle, &created);
  return {QueuePtr(created, {&driver()})};
}

void OpenDevice::keepQueue(OwnQueue queue) noexcept {
  try {
    std::scoped_lock lock(mutex_);
    queues_.push_back(std::move(queue));
  } catch (const std::exception &) {
    tryBackend(driver().table.wait, queue.handle.get());
  }
}

QueuePtr OpenDevice::adoptQueue(uintptr_t stream) const {
  const std::string name = driver().name;
  if (!driver().table.adopt_queue)
    throw Error(RT_ERROR_INVALID_ARGUMENT, name + ": its backend does not take a stream");
  rt_backend_queue *adopted = nullptr;
  rt_code code = RT_OK;
  try {
    callBackend(name, [&](rt_backend_message *why) {
      return code = driver().table.adopt_queue(driver().handle, pointerTo(stream), &adopted, why);
    });
  } catch (const Error &error) {
    throw Error(code == RT_ERROR_INVALID_ARGUMENT ? code : error.code(), error.what());
  }
  return QueuePtr(adopted, {&driver()});
}

DeviceMemory::~DeviceMemory() {
  try {
    device_->open().timeline.forget(*memory_);
  } catch (const std::exception &) {
    std::ignore = memory_.release(); // in a forked child, or with no way to tell what uses it
  }
}

} // namespace rt
