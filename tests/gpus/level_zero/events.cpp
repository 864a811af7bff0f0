// Events and their pools.
#include "driver.h"

namespace rt::test_gpus {
namespace {

void createPool(ze_context_handle_t context, const ze_event_pool_desc_t *description, uint32_t,
                ze_device_handle_t *, ze_event_pool_handle_t *out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
  require(description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE, "the host cannot see the events");
  *out = new _ze_event_pool_handle_t(context);
  (*out)->timed = description->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
}

void createEvent(ze_event_pool_handle_t pool, const ze_event_desc_t *description,
                 ze_event_handle_t *out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_EVENT_DESC);
  *out = new _ze_event_handle_t(pool);
}

void resetEvent(ze_event_handle_t event) {
  require((!event->mark || event->mark->isReached()) && event->waiters.use_count() == 1,
          "a queue still uses the event", ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  event->mark = nullptr;
}

void destroyEvent(ze_event_handle_t event) {
  resetEvent(event);
  delete event;
}

Mark &markOf(ze_event_handle_t event) {
  require(event->mark != nullptr, "nothing will signal the event");
  return *event->mark;
}

void queryEvent(ze_event_handle_t event) {
  if (!markOf(event).poll())
    throw Refusal(ZE_RESULT_NOT_READY);
}

void synchronizeEvent(ze_event_handle_t event, uint64_t) {
  controls().waits += !markOf(event).isReached();
  markOf(event).wait();
}

void queryTimestamp(ze_event_handle_t event, ze_kernel_timestamp_result_t *result) {
  require(static_cast<ze_event_pool_handle_t>(event->parent)->timed && markOf(event).isReached(),
          "the event has no time");
  const uint64_t time = static_cast<uint32_t>(markOf(event).time);
  result->global = result->context = {time, time};
}

} // namespace
} // namespace rt::test_gpus

using namespace rt::test_gpus;

RT_TABLE(EventPool, event_pool) {
  table->pfnCreate = RT_ENTRY(zeEventPoolCreate, Before, createPool);
  table->pfnDestroy = RT_ENTRY(zeEventPoolDestroy, After, destroy);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(Event, event) {
  table->pfnCreate = RT_ENTRY(zeEventCreate, Before, createEvent);
  table->pfnDestroy = RT_ENTRY(zeEventDestroy, After, destroyEvent);
  table->pfnHostReset = RT_ENTRY(zeEventHostReset, Before, resetEvent);
  table->pfnQueryStatus = RT_ENTRY(zeEventQueryStatus, Before, queryEvent);
  table->pfnHostSynchronize = RT_ENTRY(zeEventHostSynchronize, After, synchronizeEvent);
  table->pfnQueryKernelTimestamp = RT_ENTRY(zeEventQueryKernelTimestamp, Before, queryTimestamp);
  return ZE_RESULT_SUCCESS;
}
