#include "event.h"

namespace rt::backends::level_zero {

Event::Event(const Device &device, bool timed) : device_(device) {
  auto pool = tagged<ze_event_pool_desc_t>(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
  pool.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
  if (timed)
    pool.flags |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
  pool.count = 1;
  ze_device_handle_t handle = device.handle();
  loader().zeEventPoolCreate(device.context(), &pool, 1, &handle, pool_.out());
  auto event = tagged<ze_event_desc_t>(ZE_STRUCTURE_TYPE_EVENT_DESC);
  event.signal = event.wait = ZE_EVENT_SCOPE_FLAG_HOST;
  loader().zeEventCreate(pool_.get(), &event, event_.out());
}

void Event::destroy() {
  event_.destroy();
  pool_.destroy();
}

Event::Seen Event::rearm() {
  if (seen_)
    loader().zeEventHostReset(handle());
  return seen_ = std::make_shared<std::atomic<bool>>(false);
}

bool Event::poll() {
  const auto &query = loader().zeEventQueryStatus;
  ze_result_t status = query.unchecked(handle());
  if (status == ZE_RESULT_NOT_READY)
    return false;
  if (status != ZE_RESULT_SUCCESS)
    throw failure(query.name, status);
  *seen_ = true;
  return true;
}

void Event::wait() {
  loader().zeEventHostSynchronize(handle(), UINT64_MAX);
  *seen_ = true;
}

uint64_t Event::timestamp() const {
  ze_kernel_timestamp_result_t result{};
  loader().zeEventQueryKernelTimestamp(handle(), &result);
  return result.global.kernelEnd;
}

double Event::secondsSince(const Event &start) const {
  return device_.secondsBetween(start.timestamp(), timestamp());
}

} // namespace rt::backends::level_zero
