#pragma once

#include "artifact/compile_job.h"
#include "engine/compile_service/child_process.h"

#include <chrono>
#include <string>

namespace rt {

/// One request to one worker, watched until it is answered, passes a limit, or the worker dies.
class WorkerJob {
public:
  WorkerJob(ChildProcess &worker, const CompileRequest &request)
      : worker_(worker), request_(request) {}

  /// Throws an Error if no reply comes. The worker is then of no further use.
  CompileReply run();

  /// Whether the worker took up the request. If not, the request is not what ended it.
  bool wasStarted() const { return !step_.empty(); }

private:
  using Clock = std::chrono::steady_clock;

  bool exchange(CompileReply &reply);
  bool waitFor(short events);
  bool awaitStart();
  void collectOutput();
  void collectSteps();
  void enforceLimits();
  void enforceMemoryLimit();
  void reportProgress(Clock::time_point now);
  std::string inStep() const;
  [[noreturn]] void reportDeath();

  ChildProcess &worker_;
  const CompileRequest &request_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point lastCheck_ = start_;
  Clock::time_point lastProgress_ = start_;
  bool workerEnded_ = false;
  bool outputOpen_ = true;
  std::string step_;
  std::string printed_;
  bool printedWasCut_ = false;
};

} // namespace rt
