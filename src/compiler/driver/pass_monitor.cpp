#include "compiler/driver/pass_monitor.h"

#include "compiler/driver/pipeline.h"
#include "compiler/driver/reproducer.h"
#include "compiler/driver/schedule_passes.h"
#include "compiler/driver/session.h"
#include "compiler/driver/stage_passes.h"
#include "compiler/lower/steps.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace rt {
namespace {

/// The pass that MLIR makes to run nested passes on each function.
bool isAdaptor(const Pass &pass) { return pass.getName().ends_with("OpToOpPassAdaptor"); }

StringRef nameOf(const Pass &pass) {
  if (!pass.getArgument().empty())
    return pass.getArgument();
  StringRef qualified = pass.getName();
  return qualified.drop_front(qualified.rfind(':') + 1);
}

std::string textOf(const Pass &pass) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  const_cast<Pass &>(pass).printAsTextualPipeline(stream);
  return text;
}

/// Printing some passes' options reads garbage upstream, so only an adaptor's are printed.
bool convertsToLlvm(const Pass &pass) {
  return isAdaptor(pass) ? mentionsLlvmConversion(textOf(pass))
                         : isLlvmConversion(pass.getArgument());
}

bool usesFiles(StringRef argument) {
  return llvm::is_contained({"transform-preload-library", "snapshot-op-locations"}, argument);
}

} // namespace

PassMonitor::PassMonitor(Session &session, bool dumpsInnerPasses)
    : session_(session), dumpsInnerPasses_(dumpsInnerPasses) {
  session.context()->registerActionHandler(
      [this](function_ref<void()> run, const tracing::Action &action) {
        if (const auto *execution = dyn_cast<PassExecutionAction>(&action))
          return around(execution->getPass(), execution->getOp(), run);
        run();
      });
}

PassMonitor::~PassMonitor() { session_.context()->registerActionHandler(nullptr); }

void PassMonitor::around(const Pass &pass, Operation *op, function_ref<void()> run) {
  bool onModule = op == session_.module;
  if (onModule && !session_.stopped())
    beforeModulePass(pass);
  if (session_.stopped() || op == dumpedOp_)
    return;

  if (isAdaptor(pass))
    run();
  else
    runNamed(pass, op, run);

  if (onModule && dumpedOp_ && !session_.stopped() && !session_.diagnostics().hasErrors())
    session_.finishWithDump(op);
}

void PassMonitor::beforeModulePass(const Pass &pass) {
  // A schedule's handles must survive the first half of rt-lower, so TransformMonitor does this.
  bool mayConvert = !isPreparedForLlvm(session_.module) && stageDepth_ == 0 && scheduleDepth_ == 0;
  if (mayConvert && convertsToLlvm(pass) && failed(prepareForLlvm(session_.module)))
    return session_.stop();
  if (StringRef(textOf(pass)).contains("expand-strided-metadata") &&
      failed(lower::resolveReshapes(session_.module)))
    return session_.stop();
  if (!session_.options().reproducer.empty() && !isStagePass(pass.getArgument()) &&
      !isSchedulePass(pass.getArgument()))
    writePassReproducer(session_, textOf(pass));
}

void PassMonitor::runNamed(const Pass &pass, Operation *op, function_ref<void()> run) {
  StringRef name = nameOf(pass);
  StepScope step(session_, name);
  llvm::SaveAndRestore stages(stageDepth_, stageDepth_ + isStagePass(name));
  llvm::SaveAndRestore schedules(scheduleDepth_, scheduleDepth_ + isSchedulePass(name));
  if (usesFiles(name))
    session_.cacheable = false;

  run();
  if (dumpsInnerPasses_ && session_.wantsDumpAfter(name))
    dumpedOp_ = op;
}

} // namespace rt
