// Finds generated code a stack whose end is known.
#pragma once

#include "engine/call/frame.h"

namespace rt {

/// False on a fiber too, whose stack is of unknown size.
[[gnu::always_inline]] inline bool hasStackToSpare(const ThreadState &thread) {
  constexpr uintptr_t kLeastStack = uintptr_t{256} << 10;
  uintptr_t here = stackPointer();
  return thread.stack.contains(here) && here > thread.stackLimit + kLeastStack;
}

/// Runs `body`, which takes an abi::Frame::stackLimit, on a stack from `allocator`.
template <typename Body>
void runOnOwnStack(Allocator &allocator, Body body) {
  constexpr size_t kSize = size_t{8} << 20;
  BlockPtr stack = allocator.allocate(kSize);
  if (!stack)
    throw std::bad_alloc();
  auto low = reinterpret_cast<uintptr_t>(stack->data());
  runOnStack(stack->data(), kSize, [&] { body(StackBounds{low, low + kSize}.limit()); });
}

} // namespace rt
