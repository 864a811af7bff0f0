#pragma once

#include "mlir/Pass/Pass.h"

namespace rt {

class Session;

/// Stands around every pass that runs in the session's context, also those that a registered
/// pipeline, another pass or a schedule starts. It names and times the pass, takes the dump and the
/// reproducer, and runs the first half of rt-lower before the first conversion to llvm.
class PassMonitor {
public:
  /// `dumpsInnerPasses` is false if the dump is to follow a step of the pipeline itself, so that a
  /// pass of that name inside a stage does not come first.
  PassMonitor(Session &session, bool dumpsInnerPasses);
  ~PassMonitor();
  PassMonitor(const PassMonitor &) = delete;
  PassMonitor &operator=(const PassMonitor &) = delete;

private:
  void around(const mlir::Pass &pass, mlir::Operation *op, llvm::function_ref<void()> run);
  void beforeModulePass(const mlir::Pass &pass);
  void runNamed(const mlir::Pass &pass, mlir::Operation *op, llvm::function_ref<void()> run);

  Session &session_;
  bool dumpsInnerPasses_;
  /// The last op that the pass to dump has run on. The dump waits until it has run on all of them.
  mlir::Operation *dumpedOp_ = nullptr;
  /// How many of the enclosing passes are stages of ours, and how many apply a schedule.
  unsigned stageDepth_ = 0;
  unsigned scheduleDepth_ = 0;
};

} // namespace rt
