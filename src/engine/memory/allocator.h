#pragma once

#include "artifact/abi.h"
#include "engine/host/host.h"
#include "engine/memory/mapping.h"
#include "engine/threads/per_process.h"
#include "runtime/memref.h"

#include <array>
#include <memory>
#include <span>

namespace rt {

class Allocator;

/// The header of an allocation, whose data follows it directly. It is also a result's `owner`.
class alignas(abi::kAlignment) Block {
public:
  /// Returns the memory to where it came from, on any thread.
  struct Release {
    void operator()(Block *block) const noexcept;
  };

  /// What lives as long as a block of size 0: the memory of a device value, or another library's.
  struct Attachment {
    virtual ~Attachment() = default;
    virtual bool isForeign() const { return false; }
  };

  static Block *of(void *data) { return static_cast<Block *>(data) - 1; }
  char *data() { return reinterpret_cast<char *>(this + 1); }
  uint64_t capacity() const { return capacity_; }

  /// A row-major descriptor that lives as long as the block, of elements that start at `first`.
  rt_unranked_memref describe(void *first, std::span<const int64_t> sizes);

  /// What was asked for, which is what counts against a call's limit.
  uint64_t size = 0;
  std::unique_ptr<Attachment> attachment;

private:
  friend class Allocator;

  uint64_t capacity_ = 0;
  /// One of these two holds the memory.
  void *heap_ = nullptr;
  Mapping mapping_;
  /// Set while a block that may be cached, or is the host's, is in use.
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<int64_t[]> longDescriptor_;
  std::array<int64_t, 15> descriptor_; // up to rank 6
};

using BlockPtr = std::unique_ptr<Block, Block::Release>;

/// A context's memory. It keeps freed blocks, within a bound, so that the next call finds its pages
/// already mapped, unless the memory is the host's. Any thread may use it.
class Allocator : public std::enable_shared_from_this<Allocator> {
public:
  explicit Allocator(std::shared_ptr<const Host> host = nullptr);
  ~Allocator();

  /// Null if there is no memory. `alignment` must be a power of two.
  BlockPtr allocate(uint64_t bytes, uint64_t alignment = abi::kAlignment);

private:
  friend struct Block::Release;
  class Cache;

  static Block *create(uint64_t capacity, uint64_t alignment);
  static void destroy(Block *block) noexcept;
  Block *createInHostMemory(uint64_t capacity, uint64_t alignment);
  void returnToHost(Block *block) const noexcept;

  /// Null unless it has an allocator.
  std::shared_ptr<const Host> host_;
  PerProcess<Cache> cache_;
};

} // namespace rt
