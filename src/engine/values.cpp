#include "engine/values.h"

#include "support/error.h"

#include <algorithm>

namespace rt {

uint64_t bufferBytes(uint32_t type, std::span<const int64_t> sizes) {
  if (!isElementType(type))
    throw Error(RT_ERROR_INVALID_ARGUMENT, std::to_string(type) + " is not an element type");
  uint64_t bytes = std::ranges::count(sizes, 0) == 0 ? elementSize(type) : 0;
  for (int64_t size : sizes) {
    if (size < 0)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "the size " + std::to_string(size) + " is negative");
    if (__builtin_mul_overflow(bytes, size, &bytes))
      throw Error(RT_ERROR_OUT_OF_MEMORY, "the buffer would be larger than the address space");
  }
  return bytes;
}

rt_value allocateValue(Allocator &allocator, uint32_t type, std::span<const int64_t> sizes) {
  uint64_t bytes = bufferBytes(type, sizes);
  BlockPtr block = allocator.allocate(bytes);
  if (!block)
    throw Error(RT_ERROR_OUT_OF_MEMORY,
                "there is no memory for a buffer of " + std::to_string(bytes) + " bytes");
  rt_unranked_memref descriptor = block->describe(block->data(), sizes);
  return ownedValue(type, descriptor, std::move(block));
}

} // namespace rt
