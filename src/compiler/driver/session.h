#pragma once

#include "artifact/compile_job.h"
#include "compiler/compile.h"
#include "compiler/driver/captured_output.h"
#include "compiler/driver/diagnostics.h"
#include "compiler/driver/schedules.h"
#include "compiler/driver/step_timer.h"

#include "mlir/IR/BuiltinOps.h"

#include <deque>
#include <memory>
#include <optional>
#include <string>

namespace rt {

/// The state of one compile. It belongs to the thread that made it.
class Session {
public:
  Session(const CompileRequest &request, const StepObserver &onStep, mlir::MLIRContext *context);
  ~Session();
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;

  /// This thread's session, for registered passes and hooks, which MLIR hands nothing of ours.
  static Session &current();

  const CompileRequest &request() const { return request_; }
  const Options &options() const { return request_.options; }
  mlir::MLIRContext *context() const { return context_; }
  Diagnostics &diagnostics() { return diagnostics_; }
  CapturedOutput &output() { return output_; }
  const StepTimer &timer() const { return timer_; }

  /// Records an error that has no place in a source.
  mlir::LogicalResult fail(const llvm::Twine &message, rt_code code = RT_ERROR_COMPILE);
  rt_code failureCode() const { return failureCode_; }

  /// Keeps `text` alive for as long as messages may quote it.
  llvm::StringRef keep(std::string text) { return keptTexts_.emplace_back(std::move(text)); }

  /// Notes that the dump could follow `step`, and says whether it should.
  bool wantsDumpAfter(llvm::StringRef step);
  const std::vector<std::string> &dumpPoints() const { return dumpPoints_; }
  void finishWithDump(std::string text);
  /// Large constants are elided.
  void finishWithDump(mlir::Operation *op);
  /// Dumps the module if `step` is the one asked for. Fails if the compile is to go no further.
  mlir::LogicalResult checkpoint(llvm::StringRef step, mlir::ModuleOp module);
  std::optional<std::string> &dump() { return dump_; }

  /// Makes all remaining passes and transform ops do nothing.
  void stop();
  bool stopped() const { return stopped_; }

private:
  friend class StepScope;

  const CompileRequest &request_;
  const StepObserver &onStep_;
  std::deque<std::string> keptTexts_;
  CapturedOutput output_;
  mlir::MLIRContext *context_;
  Diagnostics diagnostics_;
  StepTimer timer_;
  rt_code failureCode_ = RT_ERROR_COMPILE;
  std::vector<std::string> dumpPoints_;
  std::optional<std::string> dump_;
  bool stopped_ = false;

public:
  Schedules schedules;
  /// The current target's copy of the payload.
  mlir::ModuleOp module;
  bool cacheable = true;
};

/// While it lives, errors and crashes are put down to the named step, and so is the time. What
/// the step prints becomes a warning.
class StepScope {
public:
  StepScope(Session &session, llvm::StringRef name);
  ~StepScope();
  StepScope(const StepScope &) = delete;
  StepScope &operator=(const StepScope &) = delete;

private:
  void announce() const;

  Session &session_;
};

} // namespace rt
