#pragma once

#include "engine/memory/allocator.h"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_set>

namespace rt {

/// The blocks that one thread of a call holds. They are freed with it, so no exit leaks. A parallel
/// task has a ledger of its own under the call's, and so needs no lock to allocate and release.
class Ledger {
public:
  /// A call's, which may hold `limit` bytes.
  Ledger(Allocator &allocator, uint64_t limit)
      : allocator_(allocator), root_(*this), limit_(limit), credit_(limit) {}
  /// A task's. What it still holds at its end passes to `root`, which must be shared.
  explicit Ledger(Ledger *root)
      : allocator_(root->allocator_), root_(*root), limit_(root->limit_) {}
  Ledger(const Ledger &) = delete;
  Ledger &operator=(const Ledger &) = delete;
  [[gnu::always_inline]] ~Ledger() {
    if (fewCount_ != 0 || spareCount_ != 0 || many_ || &root_ != this)
      close();
  }

  uint64_t limit() const { return limit_; }

  /// Throws an Error past the limit or the machine's memory.
  char *allocate(uint64_t bytes, uint64_t alignment = abi::kAlignment);
  /// False if `data` is not the start of a live block.
  bool release(void *data);
  bool holds(void *data) const;
  /// Gives up a block that it holds. Its bytes still count against the limit.
  BlockPtr take(void *data);
  /// Takes over a block that was made before the call.
  void adopt(BlockPtr block);

  /// From `share` to `unshare`, a call's ledger may be used only through those of tasks.
  void share() { sharedCredit_.store(credit_, std::memory_order_relaxed); }
  void unshare() { credit_ = sharedCredit_.load(std::memory_order_relaxed); }

private:
  void insert(BlockPtr block);
  bool erase(void *data);
  void charge(uint64_t bytes);
  BlockPtr takeSpare(uint64_t bytes);
  void close() noexcept;

  Allocator &allocator_;
  Ledger &root_;
  uint64_t limit_;
  /// The bytes that this thread may still allocate without asking.
  uint64_t credit_ = 0;
  std::atomic<uint64_t> sharedCredit_ = 0;
  std::mutex sharedBlocks_;

  /// The data of the live blocks. Most calls have few.
  std::array<void *, 16> few_;
  size_t fewCount_ = 0;
  std::unique_ptr<std::unordered_set<void *>> many_;
  /// Just released, for the next turn of a loop.
  std::array<Block *, 4> spares_;
  size_t spareCount_ = 0;
};

} // namespace rt
