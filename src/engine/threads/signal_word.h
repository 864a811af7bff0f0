#pragma once

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace rt {

/// A small state that one thread waits for another to change: by spinning at first, so that a
/// change that comes soon costs no system call, and then asleep.
class SignalWord {
public:
  void set(uint32_t state) {
    if (word_.exchange(state, std::memory_order_acq_rel) & kSleeper)
      futex(FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  /// `from` must be a state that nobody waits in.
  bool replace(uint32_t from, uint32_t to) {
    return word_.compare_exchange_strong(from, to, std::memory_order_acq_rel);
  }

  /// Returns the first other state that it sees.
  uint32_t waitWhile(uint32_t state) {
    return waitWhile(state, [] { return false; });
  }

  /// The same, but it sleeps only a millisecond at a time while `watch` returns true.
  template <typename Watch>
  uint32_t waitWhile(uint32_t state, Watch watch) {
    static constexpr timespec kNap{0, 1000000};
    for (bool naps = false;;) {
      uint32_t word = naps ? word_.load(std::memory_order_acquire) : spinWhile(state);
      if ((word & ~kSleeper) != state)
        return word & ~kSleeper;
      naps = watch();
      if (word_.compare_exchange_strong(word, state | kSleeper, std::memory_order_acq_rel))
        futex(FUTEX_WAIT_PRIVATE, state | kSleeper, naps ? &kNap : nullptr);
    }
  }

private:
  static constexpr uint32_t kSleeper = uint32_t{1} << 31;
  static constexpr std::chrono::microseconds kSpinTime{60};
  static constexpr int kSpinsPerClockRead = 32;

  uint32_t spinWhile(uint32_t state) const {
    using Clock = std::chrono::steady_clock;
    Clock::time_point deadline;
    for (int spins = 1;; ++spins) {
      uint32_t word = word_.load(std::memory_order_acquire);
      if ((word & ~kSleeper) != state)
        return word;
      if (spins == kSpinsPerClockRead)
        deadline = Clock::now() + kSpinTime;
      else if (spins % kSpinsPerClockRead == 0 && Clock::now() > deadline)
        return word;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
  }

  void futex(int operation, uint32_t value, const timespec *timeout = nullptr) {
    syscall(SYS_futex, &word_, operation, value, timeout, nullptr, 0);
  }

  std::atomic<uint32_t> word_ = 0;
};

} // namespace rt
