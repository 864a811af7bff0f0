#pragma once

#include "artifact/compile_job.h"

#include <atomic>
#include <memory>

namespace rt {

struct CompilerLibrary;
class WorkerPool;

/// Gets a request compiled: from the disk cache, by a worker process, or in this process. A context
/// has one. It touches no file and starts no process before its first request.
class CompileService {
public:
  CompileService();
  /// Ends the workers. No request may be running.
  ~CompileService();
  CompileService(const CompileService &) = delete;
  CompileService &operator=(const CompileService &) = delete;

  /// Any number of threads may call it at once. Every failure but a lack of memory comes back in
  /// the reply. The reply's warnings are all that there are to report, also on a cache hit.
  CompileReply run(const CompileRequest &request);

private:
  CompileReply compile(const CompilerLibrary &library, const CompileRequest &request);
  CompileReply compileThroughCache(const CompilerLibrary &library, const CompileRequest &request);

  std::unique_ptr<WorkerPool> workers_;
  std::atomic<bool> warnedOfCache_ = false;
};

} // namespace rt
