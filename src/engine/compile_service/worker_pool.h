#pragma once

#include "artifact/compile_job.h"
#include "engine/compile_service/child_process.h"
#include "engine/compile_service/installation.h"

#include <memory>

namespace rt {

/// Workers that wait for the next request. Each request that runs at the same time has its own, and
/// a forked child of the host starts with none.
class WorkerPool {
public:
  WorkerPool() = default;
  ~WorkerPool();
  WorkerPool(const WorkerPool &) = delete;
  WorkerPool &operator=(const WorkerPool &) = delete;

  /// Thread-safe. Throws an Error if the compiler gave no reply.
  CompileReply compile(const CompilerLibrary &library, const CompileRequest &request);

private:
  std::unique_ptr<ChildProcess> takeIdle(const CompilerLibrary &library);
  void keepIfSmall(std::unique_ptr<ChildProcess> worker, const CompilerLibrary &library);
};

} // namespace rt
