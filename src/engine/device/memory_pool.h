#pragma once

#include "artifact/abi.h"
#include "engine/device/driver.h"
#include "engine/device/span.h"

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace rt {

class MemoryPool;
struct Submission;
using SubmissionPtr = std::shared_ptr<Submission>;

/// Stands for a queue: the address of one of ours, or the host's stream.
using Lane = uintptr_t;

/// Whether an allocation of `capacity` bytes is worth using for `bytes`.
inline bool isCloseFit(uint64_t capacity, uint64_t bytes) {
  return capacity >= bytes && capacity - bytes <= bytes / 2 + abi::kAlignment;
}

struct Allocation {
  char *address = nullptr;
  uint64_t capacity = 0;
  /// The work that may still touch it.
  std::vector<SubmissionPtr> users{};
};

/// An allocation that goes back to its pool, which must outlive it.
class PooledMemory : public Allocation {
public:
  PooledMemory(MemoryPool &pool, Allocation allocation)
      : Allocation(std::move(allocation)), pool_(&pool) {}
  PooledMemory(PooledMemory &&other) noexcept
      : Allocation(static_cast<Allocation &&>(other)), pool_(std::exchange(other.pool_, nullptr)) {}
  PooledMemory &operator=(PooledMemory &&) = delete;
  ~PooledMemory();

  Span span() const { return Span::of(address, capacity); }

private:
  MemoryPool *pool_;
};

/// Keeps freed memory, so that a call that repeats asks the driver for none. Memory comes back at
/// once, though work still uses it; until that is done, only the same queue gets it again.
class MemoryPool {
public:
  /// It frees the longest unused of what it keeps past `mostKept` bytes.
  MemoryPool(const Driver &driver, decltype(rt_backend::allocate) allocate,
             decltype(rt_backend::deallocate) deallocate, uint64_t mostKept)
      : driver_(driver), allocate_(allocate), deallocate_(deallocate), mostKept_(mostKept) {}
  MemoryPool(const MemoryPool &) = delete;
  MemoryPool &operator=(const MemoryPool &) = delete;
  ~MemoryPool();

  /// The taker must order its work after the memory's `users`. Without a `lane` there are none.
  PooledMemory take(uint64_t bytes, std::optional<Lane> lane = std::nullopt);
  /// Frees all that no work uses. False if there was none.
  bool releaseIdle();

  /// Notes that another library has been given the allocation around `span`, if that is ours.
  void share(Span span);
  /// Whether the span lies in an allocation of ours that no other library has.
  bool isPrivate(Span span);

private:
  friend class PooledMemory;

  struct Kept {
    Allocation allocation;
    uint64_t since;
  };
  using KeptBySize = std::multimap<uint64_t, Kept>;

  void keep(Allocation allocation) noexcept;
  Allocation remove(KeptBySize::iterator kept);
  char *removeOldestIdle();
  std::map<uintptr_t, uintptr_t>::iterator findPrivate(Span span);

  const Driver &driver_;
  decltype(rt_backend::allocate) allocate_;
  decltype(rt_backend::deallocate) deallocate_;
  uint64_t mostKept_;

  std::mutex mutex_;
  KeptBySize kept_;
  uint64_t keptBytes_ = 0;
  uint64_t keepCount_ = 0;
  /// The ends of the allocations that are in use and not shared, by their starts.
  std::map<uintptr_t, uintptr_t> private_;
};

} // namespace rt
