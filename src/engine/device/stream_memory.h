#pragma once

#include "engine/device/open_device.h"

#include <unordered_map>

namespace rt {

class Stream;

/// The device memory that one stream's work holds, within `max_call_memory`. What the work frees
/// serves it again at once, since its queue runs in order.
class StreamMemory {
public:
  StreamMemory(Stream &stream, uint64_t limit) : stream_(stream), limit_(limit) {}

  /// Memory that is the stream's until it is taken.
  char *allocate(uint64_t bytes);
  /// Lets work that is enqueued from now on have the memory.
  void recycle(char *memory);
  /// Only after the stream's `wait` or `submit`.
  std::unique_ptr<DeviceMemory> take(char *memory);
  /// All that pending work may touch.
  std::vector<PooledMemory *> all();

private:
  struct Live {
    PooledMemory memory;
    uint64_t bytes;
  };

  PooledMemory find(uint64_t bytes);
  void releaseSpares();

  Stream &stream_;
  uint64_t limit_;
  uint64_t liveBytes_ = 0;
  uint64_t spareBytes_ = 0;
  std::unordered_map<char *, Live> live_;
  std::multimap<uint64_t, PooledMemory> spares_;
};

} // namespace rt
