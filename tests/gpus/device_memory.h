#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>

namespace rt::test_gpus {

/// What a real GPU would refuse, or get silently wrong.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One device's memory. Its addresses mean nothing on the host, lie far apart and are never reused.
class DeviceMemory {
public:
  explicit DeviceMemory(int device) : next_((uint64_t{4} + device) << 44) {}

  /// Filled with bytes that read as NaN.
  uint64_t allocate(size_t size);
  /// False if no allocation starts at `address`.
  bool release(uint64_t address);

  /// Throws a Fault unless one allocation holds all the bytes.
  uint8_t *at(uint64_t address, size_t size) {
    if (address < recent_.address || address - recent_.address + size > recent_.size ||
        address + size < address)
      find(address, size);
    return recent_.bytes + (address - recent_.address);
  }

  /// Scalar loads are widened, so allocations can be read this far past their end.
  static constexpr size_t kPadding = 64;

private:
  void find(uint64_t address, size_t size);

  struct Allocation {
    size_t size;
    std::unique_ptr<uint8_t[]> bytes;
  };
  std::map<uint64_t, Allocation> allocations_;
  uint64_t next_;
  struct {
    uint64_t address = 0;
    size_t size = 0;
    uint8_t *bytes = nullptr;
  } recent_;
};

/// An allocation that the driver makes for itself.
class Block {
public:
  Block(DeviceMemory &memory, size_t size)
      : address(memory.allocate(size)), bytes(memory.at(address, size)), memory_(memory) {}
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;
  ~Block() { memory_.release(address); }

  const uint64_t address;
  uint8_t *const bytes;

private:
  DeviceMemory &memory_;
};

} // namespace rt::test_gpus
