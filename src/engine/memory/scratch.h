#pragma once

#include <array>
#include <cstddef>
#include <forward_list>
#include <memory>
#include <span>
#include <type_traits>

namespace rt {

/// Room for a call's small arrays: on the stack, unless there are unusually many.
class Scratch {
public:
  /// Default-initialized, so numbers and pointers hold nothing yet.
  template <typename T>
  std::span<T> make(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    size_t bytes = (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    std::byte *room = stack_.data() + used_;
    if (bytes <= stack_.size() - used_)
      used_ += bytes;
    else
      room = heap_.emplace_front(std::make_unique<std::byte[]>(bytes)).get();
    auto *items = reinterpret_cast<T *>(room);
    std::uninitialized_default_construct_n(items, count);
    return {items, count};
  }

private:
  static constexpr size_t kAlignment = 16;

  alignas(kAlignment) std::array<std::byte, 4096> stack_;
  size_t used_ = 0;
  std::forward_list<std::unique_ptr<std::byte[]>> heap_;
};

} // namespace rt
