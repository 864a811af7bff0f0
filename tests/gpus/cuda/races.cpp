#include "races.h"

#include "../device_memory.h"

namespace rt::ptx {

using test_gpus::Fault;

RaceFinder::History &RaceFinder::historyOf(const uint8_t *byte) {
  const auto address = reinterpret_cast<uintptr_t>(byte);
  if (!recent_ || address / kPageBytes != recentPage_) {
    recentPage_ = address / kPageBytes;
    recent_ = pages_[recentPage_].data();
  }
  return recent_[address % kPageBytes];
}

bool RaceFinder::isUnordered(Visit earlier, const Access &access) const {
  if (earlier.interval == interval_)
    return earlier.thread != access.thread;
  return !access.isInWorkgroup && earlier.interval != 0 && earlier.interval < workgroupStart_;
}

void RaceFinder::record(Visit &visit, const Access &access) const {
  if (isUnordered(visit, access))
    visit.thread = kSeveralThreads;
  else
    visit = {interval_, access.thread};
}

bool RaceFinder::beforeLoad(const Access &access) {
  for (size_t i = 0; i < access.size; ++i) {
    History &history = historyOf(access.bytes + i);
    // Several threads have stored the same value, and this one may be among them.
    if (history.store.thread != kSeveralThreads && isUnordered(history.store, access)) {
      if (!access.isInWorkgroup)
        return false;
      throw Fault("a race: it reads what another thread wrote, with no barrier between");
    }
    if (access.isInWorkgroup)
      record(history.load, access);
  }
  return true;
}

void RaceFinder::beforeStore(const Access &access, const void *values) {
  for (size_t i = 0; i < access.size; ++i) {
    History &history = historyOf(access.bytes + i);
    if (access.bytes[i] != static_cast<const uint8_t *>(values)[i] &&
        (isUnordered(history.load, access) || isUnordered(history.store, access)))
      throw Fault("a race: it changes what another thread uses, with no barrier between");
    record(history.store, access);
  }
}

} // namespace rt::ptx
