// One device of a backend, with the memory and queues that it keeps for the next call.
#pragma once

#include "engine/device/cpu.h"
#include "runtime/backend.h"
#include "support/error.h"

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace rt {

/// Calls a function of a backend's table, and throws its failure with `subject` before the reason.
template <typename Function, typename... Args>
void callBackend(std::string_view subject, Function function, Args... args) {
  rt_backend_message why;
  why.text[0] = '\0';
  rt_code code = function(args..., &why);
  if (code == RT_OK)
    return;
  why.text[sizeof why.text - 1] = '\0';
  throw Error(code == RT_ERROR_OUT_OF_MEMORY ? code : RT_ERROR_DEVICE,
              std::string(subject) + ": " +
                  (why.text[0] ? why.text : "the backend gave no reason"));
}

/// The same where nobody could be told of a failure, as in a destructor. True if it succeeded.
template <typename Function, typename... Args>
bool tryBackend(Function function, Args... args) noexcept {
  rt_backend_message why;
  return function(args..., &why) == RT_OK;
}

/// What the `target` option calls code of this kind.
inline std::string targetName(const std::string &imageFormat, const std::string &architecture) {
  return imageFormat + ":" + (architecture.empty() ? "generic" : architecture);
}

/// A queue with nothing in it, and the memory that goes with it.
struct IdleQueue {
  rt_backend_queue *handle = nullptr;
  /// An abi::DeviceFault, and then room for empty buffers to point at. Null until it is needed.
  char *record = nullptr;
  bool recordIsZero = false;
};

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

  const rt_backend &backend() const { return backend_; }
  const rt_backend_device_info &info() const { return info_; }
  std::string target() const { return targetName(info_.image_format, info_.architecture); }
  /// A forked child must leave its parent's driver alone.
  bool isInherited() const;

  /// Opens it if need be.
  rt_backend_device *handle();

  IdleQueue takeQueue();
  void keepQueue(IdleQueue queue) noexcept;
  void destroyQueue(IdleQueue queue) noexcept;

private:
  friend class DeviceMemory;

  /// `bytes` becomes the size of what was found.
  char *takeMemory(uint64_t &bytes);
  void keepMemory(char *address, uint64_t bytes) noexcept;
  bool releaseKeptMemory();

  const rt_backend &backend_;
  int32_t index_;
  std::string name_;
  rt_backend_device_info info_{};

  std::mutex mutex_;
  rt_backend_device *handle_ = nullptr;
  /// The fork generation that opened it, plus one.
  std::atomic<uint32_t> openedIn_ = 0;
  std::vector<IdleQueue> queues_;
  std::multimap<uint64_t, char *> kept_;
  uint64_t keptBytes_ = 0;
};

/// An allocation on a device. No queue may still be using it when it ends.
class DeviceMemory final : public Block::Attachment {
public:
  DeviceMemory(Device &device, uint64_t bytes)
      : device_(device.shared_from_this()), capacity_(bytes),
        address_(device.takeMemory(capacity_)) {}
  DeviceMemory(const DeviceMemory &) = delete;
  DeviceMemory &operator=(const DeviceMemory &) = delete;
  ~DeviceMemory() override { device_->keepMemory(address_, capacity_); }

  Device &device() const { return *device_; }
  char *address() const { return address_; }
  uint64_t capacity() const { return capacity_; }

private:
  std::shared_ptr<Device> device_;
  uint64_t capacity_;
  char *address_;
};

/// Whether an allocation of `capacity` bytes is worth using for `bytes`.
inline bool isCloseFit(uint64_t capacity, uint64_t bytes) {
  return capacity >= bytes && capacity - bytes <= bytes / 2 + abi::kAlignment;
}

inline bool isOnHost(const rt_value &value) { return !value.device || value.device == &kCpuDevice; }

/// For a message: "the device rocm:0", or "an unknown device".
std::string describeDevice(const rt_device *handle);

} // namespace rt
