#include "engine/device/memory_pool.h"

#include "engine/device/submission.h"

namespace rt {
namespace {

constexpr size_t kMostKeptAllocations = 4096;

bool isFreeFor(Allocation &allocation, std::optional<Lane> lane) {
  std::erase_if(allocation.users, [](const SubmissionPtr &user) { return user->done.load(); });
  return std::ranges::all_of(allocation.users,
                             [&](const SubmissionPtr &user) { return user->lane == lane; });
}

} // namespace

PooledMemory::~PooledMemory() {
  if (pool_)
    pool_->keep({address, capacity, std::move(users)});
}

MemoryPool::~MemoryPool() {
  for (const auto &[bytes, kept] : kept_)
    tryBackend(deallocate_, driver_.handle, kept.allocation.address);
}

PooledMemory MemoryPool::take(uint64_t bytes, std::optional<Lane> lane) {
  bytes = std::max<uint64_t>(bytes + (-bytes % abi::kAlignment), abi::kAlignment);
  Allocation found;
  {
    std::scoped_lock lock(mutex_);
    for (auto kept = kept_.lower_bound(bytes);
         kept != kept_.end() && isCloseFit(kept->first, bytes); ++kept) {
      if (isFreeFor(kept->second.allocation, lane)) {
        found = remove(kept);
        break;
      }
    }
  }
  if (!found.address) {
    void *address = nullptr;
    callBackend(driver_.name, allocate_, driver_.handle, bytes, &address);
    found = {static_cast<char *>(address), bytes};
  }
  PooledMemory memory(*this, std::move(found));
  std::scoped_lock lock(mutex_);
  private_.emplace(memory.span().low, memory.span().high);
  return memory;
}

Allocation MemoryPool::remove(KeptBySize::iterator kept) {
  keptBytes_ -= kept->first;
  return std::move(kept_.extract(kept).mapped().allocation);
}

/// Null if work uses all that is kept.
char *MemoryPool::removeOldestIdle() {
  auto oldest = kept_.end();
  for (auto kept = kept_.begin(); kept != kept_.end(); ++kept)
    if ((oldest == kept_.end() || kept->second.since < oldest->second.since) &&
        isFreeFor(kept->second.allocation, std::nullopt))
      oldest = kept;
  return oldest == kept_.end() ? nullptr : remove(oldest).address;
}

void MemoryPool::keep(Allocation allocation) noexcept {
  std::unique_lock lock(mutex_);
  char *address = allocation.address;
  const uint64_t bytes = allocation.capacity;
  const bool isIdle = isFreeFor(allocation, std::nullopt);
  private_.erase(addressOf(address));
  try {
    kept_.emplace(bytes, Kept{std::move(allocation), ++keepCount_});
    keptBytes_ += bytes;
  } catch (const std::exception &) {
    if (isIdle) // otherwise losing it is the lesser harm
      tryBackend(deallocate_, driver_.handle, address);
  }
  while ((keptBytes_ > mostKept_ || kept_.size() > kMostKeptAllocations) &&
         (address = removeOldestIdle())) {
    lock.unlock(); // a driver's free may wait for the whole device
    tryBackend(deallocate_, driver_.handle, address);
    lock.lock();
  }
}

bool MemoryPool::releaseIdle() {
  bool any = false;
  std::unique_lock lock(mutex_);
  while (char *address = removeOldestIdle()) {
    lock.unlock();
    callBackend(driver_.name, deallocate_, driver_.handle, address);
    any = true;
    lock.lock();
  }
  return any;
}

std::map<uintptr_t, uintptr_t>::iterator MemoryPool::findPrivate(Span span) {
  auto next = private_.upper_bound(span.low);
  return next != private_.begin() && std::prev(next)->second >= span.high ? std::prev(next)
                                                                          : private_.end();
}

void MemoryPool::share(Span span) {
  std::scoped_lock lock(mutex_);
  if (auto found = findPrivate(span); found != private_.end())
    private_.erase(found);
}

bool MemoryPool::isPrivate(Span span) {
  std::scoped_lock lock(mutex_);
  return findPrivate(span) != private_.end();
}

} // namespace rt
