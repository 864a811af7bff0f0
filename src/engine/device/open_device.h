#pragma once

#include "engine/device/device.h"
#include "engine/device/timeline.h"

namespace rt {

/// A queue of ours, with what goes with it.
struct OwnQueue {
  QueuePtr handle;
  /// The latest work on it that nobody has waited for, if any.
  SubmissionPtr latest{};
  /// Room for an abi::DeviceFault, and for empty buffers to point at. Empty until it is needed.
  std::unique_ptr<PooledMemory> record{};
  bool recordIsZero = false;
};

/// What a device has once it is in use. Any thread may use it.
class OpenDevice {
  /// First, so that the device is closed after all that was made on it is gone.
  struct Connection : Driver {
    explicit Connection(const Device &device);
    Connection(const Connection &) = delete;
    Connection &operator=(const Connection &) = delete;
    ~Connection() { tryBackend(table.close_device, handle); }
  } connection_;

public:
  explicit OpenDevice(const Device &device);
  ~OpenDevice();

  const Driver &driver() const { return connection_; }

  /// As MemoryPool::take. Before it gives up, it waits for the device and frees all that is kept.
  PooledMemory allocate(uint64_t bytes, std::optional<Lane> lane = std::nullopt,
                        const Interruption *interruption = nullptr);

  /// Work that is waited for gets an idle queue. Other work follows the work before it, whose
  /// memory it can then have.
  OwnQueue takeQueue(bool willWait);
  void keepQueue(OwnQueue queue) noexcept;
  QueuePtr adoptQueue(uintptr_t stream) const;

  EventPool events;
  MemoryPool memory;
  /// Unused if the backend cannot pin.
  MemoryPool pinned;
  Timeline timeline;

private:
  uint64_t memoryBytes_;
  std::mutex mutex_;
  std::vector<OwnQueue> queues_;
};

/// The memory of a value or of a module's constants. It keeps its device alive, and may end while
/// work still uses it.
class DeviceMemory final : public Block::Attachment {
public:
  DeviceMemory(Device &device, PooledMemory memory)
      : device_(device.shared_from_this()),
        memory_(std::make_unique<PooledMemory>(std::move(memory))) {}
  DeviceMemory(Device &device, uint64_t bytes)
      : DeviceMemory(device, device.open().allocate(bytes)) {}
  DeviceMemory(const DeviceMemory &) = delete;
  DeviceMemory &operator=(const DeviceMemory &) = delete;
  ~DeviceMemory() override;

  Device &device() const { return *device_; }
  char *address() const { return memory_->address; }

private:
  std::shared_ptr<Device> device_;
  std::unique_ptr<PooledMemory> memory_;
};

} // namespace rt
