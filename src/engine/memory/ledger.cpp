#include "engine/memory/ledger.h"

#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <string>

namespace rt {

static constexpr uint64_t kLargestSpare = uint64_t{1} << 20;

static std::string allocationOf(uint64_t bytes) {
  return "an allocation of " + std::to_string(bytes) + " bytes";
}

void Ledger::charge(uint64_t bytes) {
  if (bytes > credit_ && &root_ != this) {
    uint64_t lacking = bytes - credit_;
    uint64_t available = root_.sharedCredit_.load(std::memory_order_relaxed);
    while (available >= lacking && credit_ < bytes)
      if (root_.sharedCredit_.compare_exchange_weak(available, available - lacking,
                                                    std::memory_order_relaxed))
        credit_ = bytes;
  }
  if (bytes > credit_)
    throw Error(RT_ERROR_LIMIT, allocationOf(bytes) + " takes the call past max_call_memory (" +
                                    formatSize(limit_) + ")");
  credit_ -= bytes;
}

BlockPtr Ledger::takeSpare(uint64_t bytes) {
  for (size_t i = spareCount_; i-- > 0;) {
    Block *spare = spares_[i];
    if (bytes <= spare->capacity() && bytes >= spare->capacity() / 2) {
      spares_[i] = spares_[--spareCount_];
      spare->size = bytes;
      return BlockPtr(spare);
    }
  }
  return nullptr;
}

char *Ledger::allocate(uint64_t bytes, uint64_t alignment) {
  charge(bytes);
  BlockPtr block = alignment <= abi::kAlignment ? takeSpare(bytes) : nullptr;
  if (!block)
    block = allocator_.allocate(bytes, alignment);
  if (!block)
    throw Error(RT_ERROR_OUT_OF_MEMORY, allocationOf(bytes) + " failed: out of memory");
  char *data = block->data();
  insert(std::move(block));
  return data;
}

bool Ledger::release(void *data) {
  if (!erase(data)) {
    if (&root_ == this)
      return false;
    std::scoped_lock lock(root_.sharedBlocks_);
    if (!root_.erase(data))
      return false;
  }
  BlockPtr block(Block::of(data));
  credit_ += block->size;
  if (block->capacity() > kLargestSpare)
    return true;
  if (spareCount_ == spares_.size()) {
    Block::Release()(spares_.front());
    std::shift_left(spares_.begin(), spares_.end(), 1);
    --spareCount_;
  }
  spares_[spareCount_++] = block.release();
  return true;
}

bool Ledger::holds(void *data) const {
  const auto *end = few_.data() + fewCount_;
  return std::find(few_.data(), end, data) != end || (many_ && many_->contains(data));
}

BlockPtr Ledger::take(void *data) { return BlockPtr(erase(data) ? Block::of(data) : nullptr); }

void Ledger::adopt(BlockPtr block) {
  uint64_t counted = std::min(block->size, credit_);
  credit_ -= counted;
  block->size = counted;
  insert(std::move(block));
}

void Ledger::insert(BlockPtr block) {
  if (fewCount_ < few_.size()) {
    few_[fewCount_++] = block.release()->data();
    return;
  }
  if (!many_)
    many_ = std::make_unique<std::unordered_set<void *>>();
  many_->insert(block->data());
  std::ignore = block.release();
}

bool Ledger::erase(void *data) {
  for (size_t i = fewCount_; i-- > 0;)
    if (few_[i] == data) {
      few_[i] = few_[--fewCount_];
      return true;
    }
  return many_ && many_->erase(data) != 0;
}

void Ledger::close() noexcept {
  auto dispose = [this](void *data) {
    BlockPtr block(Block::of(data));
    if (&root_ == this)
      return;
    std::scoped_lock lock(root_.sharedBlocks_);
    try {
      root_.insert(std::move(block));
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): a destructor cannot fail
    }
  };
  std::for_each_n(few_.data(), fewCount_, dispose);
  if (many_)
    std::ranges::for_each(*many_, dispose);
  std::for_each_n(spares_.data(), spareCount_, Block::Release());
  if (&root_ != this && credit_ != 0)
    root_.sharedCredit_.fetch_add(credit_, std::memory_order_relaxed);
}

} // namespace rt
