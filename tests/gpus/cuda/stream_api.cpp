// libcuda's functions for streams, events and copies.

#include "driver.h"

#include <cstring>

using namespace rt::ptx;
using rt::test_gpus::Mark;

namespace {

const std::shared_ptr<Mark> &markOf(void *handle) {
  const Event &event = *lookUp(driver().events, handle);
  if (!event.mark)
    throw Fault("the event has not been recorded");
  return event.mark;
}

void requireReached(const Event &event) {
  if (event.mark && !event.mark->isReached() && event.context->sticky == Success)
    throw Fault("the event was never waited for");
}

Status copy(const char *function, void *stream, const std::function<void(DeviceMemory &)> &move) {
  return enter(function, Needs::Context, [&] {
    enqueue(streamOf(stream), [move, &memory = currentContext().memory] { move(memory); });
  });
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuStreamCreate(void **handle, unsigned) {
  return enter(__func__, Needs::Context, [&] {
    *handle = keep(driver().streams, std::make_unique<Stream>(Stream{&currentContext()}));
  });
}

int cuStreamDestroy_v2(void *handle) {
  return enter(__func__, Needs::ContextToFinish, [&] {
    if (!take(driver().streams, handle)->work->isIdle() && currentContext().sticky == Success)
      throw Fault("the stream has work that was never waited for");
  });
}

int cuStreamSynchronize(void *handle) {
  return enter(__func__, Needs::ContextToFinish, [&] {
    ++driver().waits;
    requireCurrent(streamOf(handle).context);
    streamOf(handle).work->finish();
  });
}

int cuStreamGetCtx(void *handle, Context **context) {
  return enter(__func__, Needs::Driver, [&] { *context = streamOf(handle).context; });
}

int cuStreamWaitEvent(void *stream, void *event, unsigned) {
  return enter(__func__, Needs::Context, [&] {
    requireCurrent(streamOf(stream).context);
    if (const std::shared_ptr<Mark> &mark = markOf(event); !mark->isReached())
      streamOf(stream).work->add([mark] { mark->reach(); });
  });
}

int cuEventCreate(void **handle, unsigned flags) {
  return enter(__func__, Needs::Context, [&] {
    const bool isTimed = (flags & 2) == 0;
    *handle = keep(driver().events, std::make_unique<Event>(Event{&currentContext(), isTimed}));
  });
}

int cuEventDestroy_v2(void *handle) {
  return enter(__func__, Needs::ContextToFinish,
               [&] { requireReached(*take(driver().events, handle)); });
}

int cuEventRecord(void *handle, void *stream) {
  return enter(__func__, Needs::Context, [&] {
    Event &event = *lookUp(driver().events, handle);
    requireCurrent(event.context);
    requireCurrent(streamOf(stream).context);
    requireReached(event);
    event.mark = Mark::place(streamOf(stream).work, [] { return driver().counters.launches; });
  });
}

int cuEventQuery(void *event) {
  return enter(__func__, Needs::Context, [&] {
    if (!markOf(event)->poll())
      throw Refusal{NotReady};
  });
}

int cuEventSynchronize(void *event) {
  return enter(__func__, Needs::ContextToFinish, [&] {
    driver().waits += !markOf(event)->isReached();
    markOf(event)->wait();
  });
}

/// The clock counts launches, as milliseconds.
int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  return enter(__func__, Needs::Context, [&] {
    for (void *event : {start, end}) {
      if (!lookUp(driver().events, event)->isTimed)
        throw Refusal{InvalidHandle};
      if (!markOf(event)->isReached())
        throw Refusal{NotReady};
    }
    *milliseconds = static_cast<float>(markOf(end)->time - markOf(start)->time);
  });
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, void *stream) {
  return copy(__func__, stream, [=](DeviceMemory &memory) {
    std::memcpy(memory.at(to, size), from, size);
    driver().bytesToDevice += static_cast<int64_t>(size);
  });
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, void *stream) {
  return copy(__func__, stream, [=](DeviceMemory &memory) {
    std::memcpy(to, memory.at(from, size), size);
    driver().bytesToHost += static_cast<int64_t>(size);
  });
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void *stream) {
  return copy(__func__, stream, [=](DeviceMemory &memory) {
    if (to != from && to < from + size && from < to + size)
      throw Fault("a copy overlaps itself");
    std::memmove(memory.at(to, size), memory.at(from, size), size);
  });
}
}
#pragma GCC visibility pop
