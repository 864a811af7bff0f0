#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace rt {

/// Threads that help callers with their work. They are started when first wanted.
class ThreadPool {
public:
  /// Work that is done in full by any number of its seats, as long as seat 0 is among them.
  class Job {
  public:
    /// On the pool's own threads it must not throw. Seat 0 is the caller's.
    virtual void work(int64_t seat) = 0;
    /// Runs each millisecond while the caller waits for other seats, until it returns false.
    virtual bool watch() { return false; }

  protected:
    ~Job() = default;
  };

  ThreadPool() = default;
  ~ThreadPool();

  /// Takes seat 0, and offers the others to idle threads. It never waits for a thread that has not
  /// begun, so concurrent callers all progress.
  void run(Job &job, int64_t seats);

private:
  struct Worker;
  class Team;

  void growTo(int64_t count);

  std::atomic<Worker *> first_ = nullptr;
  /// How many were ever wanted. Those that the system refused are done without.
  std::atomic<int64_t> wanted_ = 0;
  std::mutex growth_;
  Worker *last_ = nullptr;
};

} // namespace rt
