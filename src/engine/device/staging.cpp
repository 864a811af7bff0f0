#include "engine/device/staging.h"

#include <bit>

namespace rt {

/// Pinning is slow, so blocks come in few sizes, and small copies share one.
constexpr uint64_t kLeastBlockBytes = 16 << 10;

char *Staging::reserve(uint64_t bytes, MemoryPool *pinned) {
  bytes += -bytes % abi::kAlignment;
  if (bytes > room_.size()) {
    const uint64_t blockBytes = std::bit_ceil(std::max(bytes, kLeastBlockBytes));
    room_ = Span::of(addBlock(blockBytes, pinned), blockBytes);
    reserved_ += blockBytes;
  }
  return pointerTo(std::exchange(room_.low, room_.low + bytes));
}

char *Staging::addBlock(uint64_t bytes, MemoryPool *pinned) {
  try {
    if (pinned)
      return pinned_.emplace_back(pinned->take(bytes)).address;
  } catch (const Error &error) {
    if (error.code() != RT_ERROR_OUT_OF_MEMORY)
      throw;
  }
  return plain_.emplace_back(std::make_unique_for_overwrite<char[]>(bytes)).get();
}

} // namespace rt
