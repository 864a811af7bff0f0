#include "engine/threads/stack.h"

#include "artifact/abi.h"
#include "support/error.h"

#include <algorithm>
#include <exception>
#include <pthread.h>
#include <ucontext.h>

// Defined only where the address sanitizer runs, which must be told of a change of stack.
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_start_switch_fiber(void **, const void *,
                                                                              size_t);
[[gnu::weak, gnu::visibility("default")]] void
__sanitizer_finish_switch_fiber(void *, const void **, size_t *);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
}

namespace rt {
namespace {

/// With no limit set, the main thread's stack is said to reach the next mapping, terabytes away.
constexpr size_t kLargestStack = size_t{1} << 30;
/// Kept back for a host function, such as an interpreter, that the deepest frame calls.
constexpr size_t kHostReserve = size_t{192} << 10;

struct Excursion {
  const std::function<void()> *body = nullptr;
  std::exception_ptr thrown;
};
thread_local Excursion *startingExcursion = nullptr;

void runExcursion() {
  Excursion &excursion = *startingExcursion;
  const void *homeStack = nullptr;
  size_t homeSize = 0;
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(nullptr, &homeStack, &homeSize);
  try {
    (*excursion.body)();
  } catch (const std::exception &) {
    excursion.thrown = std::current_exception();
  }
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(nullptr, homeStack, homeSize);
}

} // namespace

uintptr_t StackBounds::limit() const {
  return low + abi::kStackReserve + std::min((high - low) / 16, kHostReserve);
}

StackBounds findThreadStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return {};
  void *start = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &start, &size);
  pthread_attr_destroy(&attributes);
  uintptr_t high = reinterpret_cast<uintptr_t>(start) + size;
  return {high - std::min(size, kLargestStack), high};
}

void runOnStack(void *stack, size_t size, const std::function<void()> &body) {
  Excursion excursion{&body, nullptr};
  ucontext_t home;
  ucontext_t away;
  if (getcontext(&away) != 0)
    throw Error(RT_ERROR_INTERNAL, "the stack is too small, and no other could be set up");
  away.uc_stack.ss_sp = stack;
  away.uc_stack.ss_size = size;
  away.uc_link = &home;
  makecontext(&away, runExcursion, 0);

  startingExcursion = &excursion;
  void *sanitizerState = nullptr;
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(&sanitizerState, stack, size);
  swapcontext(&home, &away);
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(sanitizerState, nullptr, nullptr);
  startingExcursion = nullptr;
  if (excursion.thrown)
    std::rethrow_exception(excursion.thrown);
}

} // namespace rt
