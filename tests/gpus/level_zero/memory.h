// Device memory. Its addresses are not the host's, so a host that touches one faults, and none is
// used twice, so work on freed memory is seen.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

namespace rt::test_gpus {

bool isDeviceAddress(uint64_t address);

/// What one context has allocated. Every function throws a `Refusal` for a broken rule.
class Memory {
public:
  uint64_t allocate(size_t size);
  void release(uint64_t address);
  size_t allocationCount() const { return allocations_.size(); }

  /// Where the `size` bytes at `address` are kept.
  uint8_t *resolve(uint64_t address, size_t size) const;
  /// Whether the bytes on both sides of the allocation at `address` are untouched.
  bool guardsAreIntact(uint64_t address) const;

private:
  struct Allocation {
    size_t size;
    std::shared_ptr<uint8_t> guardedBytes;
  };
  const std::pair<const uint64_t, Allocation> &holding(uint64_t address) const;

  std::map<uint64_t, Allocation> allocations_;
};

} // namespace rt::test_gpus
