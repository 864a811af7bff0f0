#include "memory.h"

#include "pocl.h"
#include "refusal.h"

#include <cstring>

namespace rt::test_gpus {
namespace {

constexpr uint64_t kFirstAddress = 0xff00'0000'0000'0000;
constexpr size_t kGuardSize = 4096;
constexpr uint8_t kGuardByte = 0xfd;
/// A NaN in every float type, so that reading what was never written shows in the result.
constexpr uint8_t kFreshByte = 0xff;

} // namespace

bool isDeviceAddress(uint64_t address) { return address >= kFirstAddress; }

uint64_t Memory::allocate(size_t size) {
  static uint64_t next = kFirstAddress;
  std::shared_ptr<uint8_t> bytes = pocl::allocate(size + 2 * kGuardSize);
  if (!bytes)
    throw Refusal(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  std::memset(bytes.get(), kGuardByte, kGuardSize);
  std::memset(bytes.get() + kGuardSize, kFreshByte, size);
  std::memset(bytes.get() + kGuardSize + size, kGuardByte, kGuardSize);
  const uint64_t address = next;
  next += (size / kGuardSize + 2) * kGuardSize;
  allocations_[address] = {size, std::move(bytes)};
  return address;
}

void Memory::release(uint64_t address) {
  require(allocations_.erase(address) == 1, "the address is not one that this context allocated");
}

const std::pair<const uint64_t, Memory::Allocation> &Memory::holding(uint64_t address) const {
  auto found = allocations_.upper_bound(address);
  require(found != allocations_.begin() &&
              address - std::prev(found)->first <= std::prev(found)->second.size,
          "an address is in no live allocation of this context");
  return *std::prev(found);
}

uint8_t *Memory::resolve(uint64_t address, size_t size) const {
  const auto &[start, allocation] = holding(address);
  require(size <= allocation.size - (address - start), "a copy runs past the end of an allocation");
  return allocation.guardedBytes.get() + kGuardSize + (address - start);
}

bool Memory::guardsAreIntact(uint64_t address) const {
  static const std::vector<uint8_t> guard(kGuardSize, kGuardByte);
  const Allocation &allocation = holding(address).second;
  const uint8_t *bytes = allocation.guardedBytes.get();
  return std::memcmp(bytes, guard.data(), kGuardSize) == 0 &&
         std::memcmp(bytes + kGuardSize + allocation.size, guard.data(), kGuardSize) == 0;
}

} // namespace rt::test_gpus
