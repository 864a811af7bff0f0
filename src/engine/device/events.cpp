#include "engine/device/events.h"

#include "engine/call/interruption.h"

#include <thread>

namespace rt {

EventPool::~EventPool() {
  for (const std::vector<rt_backend_event *> &events : idle_)
    for (rt_backend_event *event : events)
      tryBackend(driver_.table.destroy_event, event);
}

Event EventPool::take(bool timed) {
  rt_backend_event *event = nullptr;
  if (std::scoped_lock lock(mutex_); !idle_[timed].empty()) {
    event = idle_[timed].back();
    idle_[timed].pop_back();
  }
  if (!event)
    callBackend(driver_.name, driver_.table.create_event, driver_.handle, timed, &event);
  return {event, [this, timed](rt_backend_event *used) { keep(used, timed); }};
}

void EventPool::keep(rt_backend_event *event, bool timed) noexcept {
  try {
    std::scoped_lock lock(mutex_);
    idle_[timed].push_back(event);
  } catch (const std::exception &) {
    tryBackend(driver_.table.destroy_event, event);
  }
}

bool EventPool::isReached(const Event &event) const {
  int32_t reached = 0;
  try {
    callBackend(driver_.name, driver_.table.poll_event, event.get(), &reached);
  } catch (const Error &) {
    tryBackend(driver_.table.wait_event, event.get()); // perhaps only the poll has failed
    throw;
  }
  return reached != 0;
}

void EventPool::wait(const Event &event, const Interruption *interruption) const {
  if (!interruption || !interruption->isPossible())
    return callBackend(driver_.name, driver_.table.wait_event, event.get());

  // No driver's wait can be broken off, so this polls. Its naps lengthen a wait by a 16th at most.
  using Clock = Interruption::Clock;
  constexpr Clock::duration kInterval = Interruption::kInterval;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point checked = start; !isReached(event);) {
    const Clock::time_point now = Clock::now();
    if (now - checked >= kInterval) {
      interruption->check();
      checked = now;
    }
    if (now - start < kInterval)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::min((now - start) / 16, kInterval));
  }
}

} // namespace rt
