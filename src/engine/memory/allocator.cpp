#include "engine/memory/allocator.h"

#include "engine/memory/view.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <unistd.h>

namespace rt {
namespace {

/// Up to here malloc is as quick as a cache of ours, and keeps its pages.
constexpr uint64_t kLargestUncached = uint64_t{16} << 10;
constexpr uint64_t kSmallestMapped = uint64_t{128} << 10;
/// More than an address space holds, and too little for sizes to overflow.
constexpr uint64_t kImpossibleSize = uint64_t{1} << 57;
constexpr uint64_t kCacheFloor = uint64_t{32} << 20;
constexpr size_t kCacheSlots = 256;

/// Eight sizes to each doubling, so that requests of about one size share blocks.
uint64_t sizeClass(uint64_t bytes) { return roundUp(bytes, std::bit_floor(bytes) / 8); }

uint64_t cacheCeiling() {
  uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * pageSize();
  return std::min(memory / 8, uint64_t{2} << 30);
}

/// Mappings start on a page. Buffers that are walked together would then fight over cache sets.
uint64_t nextStagger() {
  static std::atomic<uint32_t> turn = 0;
  return turn.fetch_add(1, std::memory_order_relaxed) % 8 * 7 * abi::kAlignment;
}

/// The spare bytes at the end let a branch-free check load an element of an empty buffer.
uint64_t roomFor(uint64_t capacity, uint64_t alignment) {
  return sizeof(Block) + alignment + capacity + abi::kAlignment;
}

Block *placeBlock(char *room, uint64_t alignment) {
  char *data = room + sizeof(Block);
  data += -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
  return new (Block::of(data)) Block;
}

} // namespace

/// Holds at most twice what was ever in use at once, and drops the oldest first.
class Allocator::Cache {
public:
  ~Cache() { clear(); }

  Block *take(uint64_t capacity) {
    std::scoped_lock lock(mutex_);
    for (size_t slot = count_; slot-- > 0;)
      if (slots_[slot].capacity == capacity) {
        noteUse(capacity);
        return remove(slot);
      }
    return nullptr;
  }

  void noteCreated(uint64_t capacity) {
    std::scoped_lock lock(mutex_);
    noteUse(capacity);
  }

  void give(Block *block) {
    std::unique_lock lock(mutex_);
    uint64_t capacity = block->capacity();
    inUse_ -= std::min(inUse_, capacity); // a block from before a fork was not counted
    uint64_t bound = std::min(std::max(2 * peak_, kCacheFloor), ceiling_);
    if (capacity > bound) {
      lock.unlock();
      return destroy(block);
    }
    while (count_ == kCacheSlots || cached_ + capacity > bound)
      dropOldest(lock);
    slots_[count_++] = {capacity, block};
    cached_ += capacity;
  }

  void clear() {
    std::unique_lock lock(mutex_);
    while (count_ != 0)
      dropOldest(lock);
  }

private:
  struct Slot {
    uint64_t capacity;
    Block *block;
  };

  void noteUse(uint64_t capacity) {
    inUse_ += capacity;
    peak_ = std::max(peak_, inUse_);
  }

  Block *remove(size_t slot) {
    Slot removed = slots_[slot];
    std::copy(slots_.data() + slot + 1, slots_.data() + count_, slots_.data() + slot);
    --count_;
    cached_ -= removed.capacity;
    return removed.block;
  }

  void dropOldest(std::unique_lock<std::mutex> &lock) {
    Block *block = remove(0);
    lock.unlock(); // unmapping is slow
    destroy(block);
    lock.lock();
  }

  std::mutex mutex_;
  std::array<Slot, kCacheSlots> slots_{}; // the oldest first
  size_t count_ = 0;
  uint64_t cached_ = 0;
  uint64_t inUse_ = 0;
  uint64_t peak_ = 0;
  uint64_t ceiling_ = cacheCeiling();
};

Allocator::Allocator(std::shared_ptr<const Host> host)
    : host_(host && host->table.allocate ? std::move(host) : nullptr) {}
Allocator::~Allocator() = default;

Block *Allocator::create(uint64_t capacity, uint64_t alignment) {
  uint64_t total = roomFor(capacity, alignment);
  Mapping mapping;
  void *heap = nullptr;
  uint64_t stagger = 0;
  if (capacity >= kSmallestMapped) {
    stagger = nextStagger();
    mapping = Mapping::create(total + stagger);
  } else {
    heap = std::malloc(total);
  }
  char *start = heap ? static_cast<char *>(heap) : mapping.data();
  if (!start)
    return nullptr;
  Block *block = placeBlock(start + stagger, alignment);
  block->capacity_ = capacity;
  block->heap_ = heap;
  block->mapping_ = std::move(mapping);
  return block;
}

void Allocator::destroy(Block *block) noexcept {
  void *heap = block->heap_;
  if (!heap) {
    Mapping mapping = std::move(block->mapping_); // the header lies inside it
    block->~Block();
    return;
  }
  block->~Block();
  std::free(heap);
}

/// The memory starts with its own size, for which the header has no room.
Block *Allocator::createInHostMemory(uint64_t capacity, uint64_t alignment) {
  size_t total = sizeof total + roomFor(capacity, alignment);
  auto *start = static_cast<char *>(host_->table.allocate(host_->table.user_data, total));
  if (!start)
    return nullptr;
  std::memcpy(start, &total, sizeof total);
  Block *block = placeBlock(start + sizeof total, alignment);
  block->capacity_ = capacity;
  block->heap_ = start;
  block->allocator_ = shared_from_this();
  return block;
}

void Allocator::returnToHost(Block *block) const noexcept {
  void *start = block->heap_;
  size_t total = 0;
  std::memcpy(&total, start, sizeof total);
  block->~Block();
  host_->table.deallocate(host_->table.user_data, start, total);
}

BlockPtr Allocator::allocate(uint64_t bytes, uint64_t alignment) {
  if (bytes >= kImpossibleSize || alignment >= kImpossibleSize)
    return nullptr;
  Block *block = nullptr;
  if (host_) [[unlikely]] {
    block = createInHostMemory(bytes, std::max<uint64_t>(alignment, abi::kAlignment));
  } else if (bytes <= kLargestUncached || alignment > abi::kAlignment) {
    block = create(bytes, std::max<uint64_t>(alignment, abi::kAlignment));
  } else {
    Cache &cache = cache_.get();
    uint64_t capacity = sizeClass(bytes);
    block = cache.take(capacity);
    if (!block) {
      block = create(capacity, abi::kAlignment);
      if (!block) {
        cache.clear();
        block = create(capacity, abi::kAlignment);
      }
      if (block)
        cache.noteCreated(capacity);
    }
    if (block)
      block->allocator_ = shared_from_this();
  }
  if (block)
    block->size = bytes;
  return BlockPtr(block);
}

void Block::Release::operator()(Block *block) const noexcept {
  if (std::shared_ptr<Allocator> allocator = std::move(block->allocator_)) {
    if (allocator->host_)
      return allocator->returnToHost(block);
    try {
      return allocator->cache_.get().give(block);
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): a forked child has no cache
    }
  }
  Allocator::destroy(block);
}

rt_unranked_memref Block::describe(void *first, std::span<const int64_t> sizes) {
  size_t words = descriptorWords(sizes.size());
  rt_unranked_memref memref{static_cast<int64_t>(sizes.size()), descriptor_.data()};
  if (words > descriptor_.size()) {
    longDescriptor_ = std::make_unique<int64_t[]>(words);
    memref.descriptor = longDescriptor_.get();
  }
  *static_cast<rt_memref_header *>(memref.descriptor) = {data(), first, 0};
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    rt_memref_sizes(memref)[dim] = sizes[dim];
  setRowMajor(sizes, rt_memref_strides(memref));
  return memref;
}

} // namespace rt
