#pragma once

#include "engine/device/memory_pool.h"

namespace rt {

/// The host's side of copies that have been enqueued.
class Staging {
public:
  /// Past this, a call waits for the device before it stages more.
  static constexpr uint64_t kMostBytes = uint64_t{256} << 20;

  /// Room that lasts as long as this does. It is pinned if `pinned` is not null and has any.
  char *reserve(uint64_t bytes, MemoryPool *pinned);
  uint64_t reservedBytes() const { return reserved_; }

private:
  char *addBlock(uint64_t bytes, MemoryPool *pinned);

  std::vector<PooledMemory> pinned_;
  std::vector<std::unique_ptr<char[]>> plain_;
  /// What is left of the latest block.
  Span room_;
  uint64_t reserved_ = 0;
};

} // namespace rt
