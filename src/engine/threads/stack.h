// Where the running stack ends, and how to get another when it is too small.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace rt {

struct StackBounds {
  uintptr_t low = 0;
  uintptr_t high = 0;

  bool contains(uintptr_t address) const { return address > low && address <= high; }
  /// For abi::Frame::stackLimit.
  uintptr_t limit() const;
};

/// The stack that this thread was made with, which a fiber does not run on. Empty if unknown.
StackBounds findThreadStack();

[[gnu::always_inline]] inline uintptr_t stackPointer() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
}

/// Runs `body` on this thread with `stack` for its stack, and passes on what it throws.
void runOnStack(void *stack, size_t size, const std::function<void()> &body);

} // namespace rt
