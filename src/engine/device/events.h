#pragma once

#include "engine/device/driver.h"

#include <array>
#include <memory>
#include <mutex>
#include <vector>

namespace rt {

class Interruption;

/// It goes back to its pool with the last copy. So whoever records it, or orders work after it,
/// keeps a copy until that work is done.
using Event = std::shared_ptr<rt_backend_event>;

/// A device's events. Any thread may use it.
class EventPool {
public:
  explicit EventPool(const Driver &driver) : driver_(driver) {}
  EventPool(const EventPool &) = delete;
  EventPool &operator=(const EventPool &) = delete;
  ~EventPool();

  Event take(bool timed);

  // When one of these two throws a device's failure, the event's work is over too.

  bool isReached(const Event &event) const;
  /// Throws RT_ERROR_CANCELLED if `interruption`, which may be null, says so first.
  void wait(const Event &event, const Interruption *interruption) const;

private:
  void keep(rt_backend_event *event, bool timed) noexcept;

  const Driver &driver_;
  std::mutex mutex_;
  /// Untimed, then timed.
  std::array<std::vector<rt_backend_event *>, 2> idle_;
};

} // namespace rt
