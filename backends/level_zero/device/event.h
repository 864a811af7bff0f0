// A point in a queue's work, which the host or another queue can wait for.
#pragma once

#include "device.h"

#include <atomic>
#include <memory>

namespace rt::backends::level_zero {

class Event {
public:
  /// Becomes true when the host has seen that one recording of an event was reached.
  using Seen = std::shared_ptr<std::atomic<bool>>;

  Event(const Device &device, bool timed);
  void destroy();

  /// Makes it ready to be signalled once more.
  Seen rearm();
  bool poll();
  void wait();
  double secondsSince(const Event &start) const;

  ze_event_handle_t handle() const { return event_.get(); }

private:
  uint64_t timestamp() const;

  const Device &device_;
  Owned<ze_event_pool_handle_t, &Loader::zeEventPoolDestroy> pool_;
  Owned<ze_event_handle_t, &Loader::zeEventDestroy> event_;
  Seen seen_;
};

} // namespace rt::backends::level_zero
