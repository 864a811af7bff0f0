#include "engine/threads/host_threads.h"

#include "engine/threads/float_mode.h"

#include <exception>

namespace rt {
namespace {

struct HostedJob {
  ThreadPool::Job &job;
  size_t seats;
  std::atomic<bool> hasThrown = false;
  std::exception_ptr thrown;

  /// No exception of ours may pass through the host's pool.
  static void runSeat(void *data, size_t seat) {
    auto &self = *static_cast<HostedJob *>(data);
    try {
      DefaultFloatMode mode;
      if (seat < self.seats)
        self.job.work(static_cast<int64_t>(seat));
    } catch (const std::exception &) {
      if (!self.hasThrown.exchange(true))
        self.thrown = std::current_exception();
    }
  }
};

} // namespace

void runOnHostThreads(const rt_host &host, ThreadPool::Job &job, int64_t seats) {
  HostedJob hosted{job, static_cast<size_t>(seats), false, nullptr};
  {
    DefaultFloatMode restoredIfChanged;
    host.parallel_for(host.user_data, hosted.seats, HostedJob::runSeat, &hosted);
  }
  // A pool that is shutting down may drop its tasks, which must not leave results half made.
  if (!hosted.thrown)
    HostedJob::runSeat(&hosted, 0);
  if (hosted.thrown)
    std::rethrow_exception(hosted.thrown);
}

} // namespace rt
