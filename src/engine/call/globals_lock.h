#pragma once

#include <cstdint>
#include <ctime>
#include <pthread.h>

namespace rt {

/// How a function must hold its module's mutable globals.
enum class GlobalsAccess : uint8_t { None, Shared, Sole };

/// A reader-writer lock under which, unlike std::shared_mutex, readers cannot starve a writer.
class GlobalsLock {
public:
  GlobalsLock() = default;
  GlobalsLock(const GlobalsLock &) = delete;
  GlobalsLock &operator=(const GlobalsLock &) = delete;
  ~GlobalsLock() { pthread_rwlock_destroy(&lock_); }

  void lock(GlobalsAccess access) {
    if (access == GlobalsAccess::Shared)
      pthread_rwlock_rdlock(&lock_);
    else
      pthread_rwlock_wrlock(&lock_);
  }
  /// Gives up after a millisecond.
  bool tryLock(GlobalsAccess access) {
    const bool shared = access == GlobalsAccess::Shared;
    if ((shared ? pthread_rwlock_tryrdlock : pthread_rwlock_trywrlock)(&lock_) == 0)
      return true;
    constexpr long kMillisecond = 1000000, kSecond = 1000 * kMillisecond;
    timespec end{};
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + kMillisecond) / kSecond;
    end.tv_nsec = (end.tv_nsec + kMillisecond) % kSecond;
    return (shared ? pthread_rwlock_timedrdlock : pthread_rwlock_timedwrlock)(&lock_, &end) == 0;
  }
  void unlock() { pthread_rwlock_unlock(&lock_); }

private:
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};

} // namespace rt
