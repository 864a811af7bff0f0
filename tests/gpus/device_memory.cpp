#include "device_memory.h"

#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace rt::test_gpus {

uint64_t DeviceMemory::allocate(size_t size) {
  constexpr uint64_t kGap = uint64_t{1} << 20;
  auto bytes = std::make_unique_for_overwrite<uint8_t[]>(size + kPadding);
  std::memset(bytes.get(), 0xff, size + kPadding);
  uint64_t address = next_;
  next_ += (size / kGap + 2) * kGap;
  allocations_.emplace(address, Allocation{size, std::move(bytes)});
  return address;
}

bool DeviceMemory::release(uint64_t address) {
  recent_ = {};
  return allocations_.erase(address) != 0;
}

void DeviceMemory::find(uint64_t address, size_t size) {
  auto after = allocations_.upper_bound(address);
  if (after != allocations_.begin()) {
    const auto &[start, allocation] = *std::prev(after);
    if (size <= allocation.size && address - start <= allocation.size - size) {
      recent_ = {start, allocation.size, allocation.bytes.get()};
      return;
    }
  }
  char text[128];
  std::snprintf(text, sizeof text,
                "%zu bytes at 0x%" PRIx64 " are outside the device's allocations", size, address);
  throw Fault(text);
}

} // namespace rt::test_gpus
