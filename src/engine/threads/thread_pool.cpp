#include "engine/threads/thread_pool.h"

#include "engine/threads/cpu_count.h"
#include "engine/threads/float_mode.h"
#include "engine/threads/per_process.h"
#include "engine/threads/signal_word.h"

#include <csignal>
#include <memory>
#include <pthread.h>
#include <utility>

namespace rt {
namespace {

enum WorkerState : uint8_t { Idle, Offered, Working, Stopping };

constexpr size_t kWorkerStackSize = size_t{8} << 20;

/// The new thread takes none of the host's signals, but for its own faults.
bool startQuietThread(pthread_t &thread, void *(*main)(void *), void *argument) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
    sigdelset(&blocked, fault);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStackSize);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  bool started = pthread_create(&thread, &attributes, main, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  if (started) {
    pthread_setname_np(thread, "rt-pool");
    giveProcessAffinity(thread);
  }
  return started;
}

} // namespace

struct ThreadPool::Worker {
  alignas(64) SignalWord state;
  Job *job = nullptr;
  int64_t seat = 0;

  // Callers alone use these, so they lie apart from what the worker spins on.
  alignas(64) std::atomic<bool> hired = false;
  Worker *teammate = nullptr;
  std::atomic<Worker *> next = nullptr;
  pthread_t thread{};

  static void *main(void *argument) {
    auto &self = *static_cast<Worker *>(argument);
    while (self.state.waitWhile(Idle) != Stopping) {
      if (!self.state.replace(Offered, Working))
        continue;
      try {
        DefaultFloatMode mode;
        self.job->work(self.seat);
      } catch (...) { // the host ended this thread; offers to it will be taken back
        self.state.set(Idle);
        throw;
      }
      self.state.set(Idle);
    }
    return nullptr;
  }
};

/// The workers that one caller has hired. They are waited for however the caller leaves.
class ThreadPool::Team {
public:
  explicit Team(Job &job) : job_(job) {}
  Team(const Team &) = delete;
  Team &operator=(const Team &) = delete;

  bool hire(Worker &worker, int64_t seat) {
    if (worker.hired.load(std::memory_order_relaxed) ||
        worker.hired.exchange(true, std::memory_order_acquire))
      return false;
    worker.teammate = std::exchange(members_, &worker);
    worker.job = &job_;
    worker.seat = seat;
    worker.state.set(Offered);
    return true;
  }

  ~Team() {
    if (generation_ != forkGeneration.load(std::memory_order_relaxed))
      return; // the job forked, and this child has no workers to wait for
    while (members_) {
      Worker &worker = *std::exchange(members_, members_->teammate);
      if (!worker.state.replace(Offered, Idle))
        worker.state.waitWhile(Working, [&] { return job_.watch(); });
      worker.hired.store(false, std::memory_order_release);
    }
  }

private:
  Job &job_;
  Worker *members_ = nullptr;
  uint32_t generation_ = forkGeneration.load(std::memory_order_relaxed);
};

ThreadPool::~ThreadPool() {
  for (Worker *worker = first_; worker; worker = worker->next)
    worker->state.set(Stopping);
  for (Worker *worker = first_; worker;) {
    pthread_join(worker->thread, nullptr);
    delete std::exchange(worker, worker->next);
  }
}

void ThreadPool::growTo(int64_t count) {
  std::scoped_lock lock(growth_);
  for (int64_t have = wanted_; have < count; ++have) {
    std::unique_ptr<Worker> worker(new (std::nothrow) Worker);
    if (!worker || !startQuietThread(worker->thread, Worker::main, worker.get()))
      break;
    (last_ ? last_->next : first_).store(worker.get(), std::memory_order_release);
    last_ = worker.release();
  }
  if (wanted_ < count)
    wanted_ = count;
}

void ThreadPool::run(Job &job, int64_t seats) {
  if (wanted_.load(std::memory_order_acquire) < seats - 1)
    growTo(seats - 1);
  Team team(job);
  int64_t seat = 1;
  for (Worker *worker = first_.load(std::memory_order_acquire); worker && seat < seats;
       worker = worker->next.load(std::memory_order_acquire))
    if (team.hire(*worker, seat))
      ++seat;
  job.work(0);
}

} // namespace rt
