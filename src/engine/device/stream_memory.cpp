#include "engine/device/stream_memory.h"

#include "engine/device/stream.h"
#include "support/text.h"

namespace rt {

char *StreamMemory::allocate(uint64_t bytes) {
  if (bytes > limit_ - liveBytes_)
    throw Error(RT_ERROR_LIMIT,
                "an allocation of " + std::to_string(bytes) + " bytes on " + stream_.device().name +
                    " takes the call past max_call_memory (" + formatSize(limit_) + ")");
  PooledMemory memory = find(bytes);
  char *address = memory.address;
  live_.emplace(address, Live{std::move(memory), bytes});
  liveBytes_ += bytes;
  return address;
}

PooledMemory StreamMemory::find(uint64_t bytes) {
  if (auto spare = spares_.lower_bound(bytes);
      spare != spares_.end() && isCloseFit(spare->first, bytes)) {
    spareBytes_ -= spare->first;
    return std::move(spares_.extract(spare).mapped());
  }
  if (spareBytes_ > limit_ - liveBytes_ - bytes)
    releaseSpares();
  try {
    return stream_.takeFromPool(bytes);
  } catch (const Error &error) {
    if (error.code() != RT_ERROR_OUT_OF_MEMORY || spares_.empty())
      throw;
  }
  releaseSpares();
  return stream_.takeFromPool(bytes);
}

void StreamMemory::releaseSpares() {
  stream_.wait();
  spares_.clear();
  spareBytes_ = 0;
}

void StreamMemory::recycle(char *memory) {
  Live &live = live_.at(memory);
  const uint64_t capacity = live.memory.capacity;
  spares_.emplace(capacity, std::move(live.memory));
  spareBytes_ += capacity;
  liveBytes_ -= live.bytes;
  live_.erase(memory);
}

std::unique_ptr<DeviceMemory> StreamMemory::take(char *memory) {
  return std::make_unique<DeviceMemory>(stream_.device(),
                                        std::move(live_.extract(memory).mapped().memory));
}

std::vector<PooledMemory *> StreamMemory::all() {
  std::vector<PooledMemory *> held;
  held.reserve(live_.size() + spares_.size());
  for (auto &[address, live] : live_)
    held.push_back(&live.memory);
  for (auto &[capacity, memory] : spares_)
    held.push_back(&memory);
  return held;
}

} // namespace rt
