#pragma once

#include "runtime/backend.h"

#include <functional>
#include <string>
#include <vector>

namespace rt::gpu_bench {

/// Times work that is not libruntime's, by a backend's events. A failure throws.
class DeviceClock {
public:
  /// Takes a device's name. It uses the default stream, where the backend has one.
  explicit DeviceClock(const std::string &device);

  /// Runs it twice, so that the time is the device's alone.
  double secondsOf(const std::function<void()> &enqueue);
  /// Queues a copy between two buffers of the clock's own.
  std::function<void()> copyOf(size_t bytes);

private:
  /// Undoes the last thing first.
  struct Undoing : std::vector<std::function<void(rt_backend_message *)>> {
    ~Undoing();
  };

  const rt_backend *backend_ = nullptr;
  rt_backend_device *device_ = nullptr;
  rt_backend_queue *queue_ = nullptr;
  rt_backend_event *events_[2] = {};
  Undoing undo_;
};

} // namespace rt::gpu_bench
