#pragma once

#include "engine/device/device.h"

#include <limits>
#include <optional>
#include <unordered_map>

namespace rt {

/// Work on one queue of a device, with the memory that it uses. After a backend's failure the queue
/// is gone, nothing is pending, and all further work throws that failure again.
class Stream {
public:
  explicit Stream(Device &device, uint64_t memoryLimit = std::numeric_limits<uint64_t>::max())
      : device_(device), limit_(memoryLimit) {}
  Stream(const Stream &) = delete;
  Stream &operator=(const Stream &) = delete;
  ~Stream();

  Device &device() const { return device_; }

  /// Memory that is the stream's until it is taken.
  char *allocate(uint64_t bytes);
  /// Lets work that is enqueued from now on have the memory.
  void recycle(char *memory);
  /// Only when nothing is pending.
  std::unique_ptr<DeviceMemory> take(char *memory);

  /// The host's side of a copy must be left alone until the next wait.
  void copy(rt_copy_direction direction, void *to, const void *from, uint64_t bytes);
  /// Uploads the bytes as they are now, so the host may change or free them at once.
  void uploadSnapshot(void *to, const void *from, uint64_t bytes);
  void launch(rt_backend_kernel *kernel, const rt_launch &launch);

  /// The abi::DeviceFault for the next launch.
  char *faultRecord();
  /// What an empty buffer points at, since a branch-free check may still touch one element.
  char *nowhere();

  /// Does nothing if nothing is pending.
  void wait();
  /// How many waits there have been.
  uint64_t waits() const { return waits_; }
  /// What a kernel had recorded at the latest wait.
  const abi::DeviceFault &fault() const { return fault_; }

private:
  struct Allocation {
    std::unique_ptr<DeviceMemory> memory;
    uint64_t bytes;
  };

  template <typename Function, typename... Args>
  void onQueue(Function function, Args... args);
  void open();
  void close(bool reusable) noexcept;
  std::unique_ptr<DeviceMemory> findMemory(uint64_t bytes);
  void releaseSpares();

  Device &device_;
  std::optional<IdleQueue> queue_;
  std::optional<Error> failure_;
  bool pending_ = false;
  uint64_t waits_ = 0;
  bool mayHaveFaulted_ = false;
  abi::DeviceFault fault_{};

  uint64_t limit_;
  uint64_t liveBytes_ = 0;
  uint64_t spareBytes_ = 0;
  std::unordered_map<char *, Allocation> live_;
  std::multimap<uint64_t, std::unique_ptr<DeviceMemory>> spares_;
  std::vector<std::vector<char>> snapshots_;
  uint64_t snapshotBytes_ = 0;
};

} // namespace rt
