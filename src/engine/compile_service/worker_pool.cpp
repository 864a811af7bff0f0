#include "engine/compile_service/worker_pool.h"

#include "engine/compile_service/worker_job.h"
#include "support/error.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <pthread.h>

namespace rt {
namespace {

/// A worker that holds more than this after a compile is ended, which returns all of its memory.
constexpr uint64_t kMaxIdleBytes = uint64_t{256} << 20;
constexpr ptrdiff_t kMaxIdleWorkers = 16;

struct IdleWorker {
  const WorkerPool *pool;
  CompilerLibrary library;
  std::unique_ptr<ChildProcess> process;
};

/// The idle workers of all pools are in one list, so that a fork can find them.
struct IdleList {
  std::mutex mutex;
  std::list<IdleWorker> workers;
};

IdleList &idleList() {
  static IdleList *const list = new IdleList; // outlives the host's static contexts
  return *list;
}

// A forked child closes the workers' descriptors at once. Later, their numbers may mean other
// files.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { idleList().mutex.lock(); }, [] { idleList().mutex.unlock(); },
                   [] {
                     idleList().workers.clear();
                     idleList().mutex.unlock();
                   });

} // namespace

WorkerPool::~WorkerPool() {
  std::list<IdleWorker> ours; // ended after the lock is released
  std::scoped_lock lock(idleList().mutex);
  std::list<IdleWorker> &all = idleList().workers;
  for (auto next = all.begin(); next != all.end();)
    if (auto worker = next++; worker->pool == this)
      ours.splice(ours.end(), all, worker);
}

CompileReply WorkerPool::compile(const CompilerLibrary &library, const CompileRequest &request) {
  while (true) {
    std::unique_ptr<ChildProcess> worker = takeIdle(library);
    const bool warm = worker != nullptr;
    if (!warm)
      worker = std::make_unique<ChildProcess>(findWorker(library), library.path);
    else if (worker->residentBytes() > request.options.maxCompileMemory / 2)
      continue; // what earlier compiles left behind must not count against this one

    WorkerJob job(*worker, request);
    try {
      CompileReply reply = job.run();
      if (reply.code != RT_ERROR_COMPILER_CRASH)
        keepIfSmall(std::move(worker), library);
      return reply;
    } catch (const Error &error) {
      const bool diedWhileIdle = warm && !job.wasStarted() && error.code() != RT_ERROR_LIMIT;
      if (!diedWhileIdle)
        throw;
    }
  }
}

std::unique_ptr<ChildProcess> WorkerPool::takeIdle(const CompilerLibrary &library) {
  std::scoped_lock lock(idleList().mutex);
  std::list<IdleWorker> &all = idleList().workers;
  auto found = std::ranges::find_if(
      all, [&](const IdleWorker &idle) { return idle.pool == this && idle.library == library; });
  if (found == all.end())
    return nullptr;
  std::unique_ptr<ChildProcess> worker = std::move(found->process);
  all.erase(found);
  return worker;
}

void WorkerPool::keepIfSmall(std::unique_ptr<ChildProcess> worker, const CompilerLibrary &library) {
  if (worker->residentBytes() > kMaxIdleBytes)
    return;
  std::scoped_lock lock(idleList().mutex);
  std::list<IdleWorker> &all = idleList().workers;
  if (std::ranges::count(all, this, &IdleWorker::pool) < kMaxIdleWorkers)
    all.push_front({this, library, std::move(worker)});
}

} // namespace rt
