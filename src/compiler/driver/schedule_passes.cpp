#include "compiler/driver/schedule_passes.h"

#include "compiler/driver/session.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Transforms/TransformInterpreterUtils.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace rt {
namespace {

constexpr StringRef kPreloadPass = "rt-preload-schedules";

class SchedulePass : public PassWrapper<SchedulePass, OperationPass<>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SchedulePass)

  SchedulePass() = default;
  SchedulePass(const SchedulePass &other) : PassWrapper(other) {}
  StringRef getArgument() const override { return kSchedulePass; }
  StringRef getDescription() const override { return "Apply a transform-dialect schedule"; }

  void runOnOperation() override {
    if (failed(apply(Session::current())))
      signalPassFailure();
  }

private:
  LogicalResult apply(Session &session) {
    Operation *payload = findPayload();
    if (!payload)
      return session.fail("pipeline: no op has the transform.target_tag '" + rootTag_ + "'");
    if (!file_.empty()) {
      FailureOr<Schedule> schedule = readSchedule(session, file_);
      return failed(schedule) ? failure()
                              : applySchedule(session, *schedule, entryPoint_, payload, *bindings_);
    }

    // Each of several interpreters in a pipeline takes the next schedule that has not been applied.
    std::vector<Schedule *> candidates = session.schedules.all();
    llvm::erase_if(candidates, [&](Schedule *one) { return !one->findEntryPoint(entryPoint_); });
    if (candidates.empty())
      return session.fail("pipeline: no schedule has a transform.named_sequence @" + entryPoint_);
    auto fresh = llvm::find_if(candidates, [](Schedule *one) { return !one->wasApplied; });
    return applySchedule(session, fresh == candidates.end() ? *candidates.front() : **fresh,
                         entryPoint_, payload, *bindings_);
  }

  Operation *findPayload() {
    if (rootTag_.empty())
      return getOperation();
    Operation *tagged = nullptr;
    getOperation()->walk([&](Operation *op) {
      auto tag = op->getAttrOfType<StringAttr>(transform::TransformDialect::kTargetTagAttrName);
      if (tag && tag.getValue() == rootTag_)
        tagged = op;
    });
    return tagged;
  }

  Option<std::string> file_{*this, "file", llvm::cl::desc("The schedule's file")};
  Option<std::string> entryPoint_{*this, "entry-point", llvm::cl::desc("The sequence to apply"),
                                  llvm::cl::init(kDefaultEntryPoint)};
  Option<std::string> rootTag_{*this, "debug-payload-root-tag",
                               llvm::cl::desc("The transform.target_tag of the op to transform")};
  ListOption<std::string> bindings_{*this, "debug-bind-trailing-args",
                                    llvm::cl::desc("The entry point's other arguments")};
  Option<bool> disableChecks_{*this, "disable-expensive-checks",
                              llvm::cl::desc("Has no effect: the checks prevent crashes")};
};

class PreloadPass : public PassWrapper<PreloadPass, OperationPass<>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PreloadPass)

  PreloadPass() = default;
  PreloadPass(const PreloadPass &other) : PassWrapper(other) {}
  StringRef getArgument() const override { return kPreloadPass; }
  StringRef getDescription() const override { return "Read schedules for later steps"; }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    Session &session = Session::current();
    SmallVector<std::string> files;
    if (failed(transform::detail::expandPathsToMLIRFiles(*paths_, &getContext(), files)))
      return signalPassFailure();
    for (const std::string &file : files) {
      FailureOr<Schedule> schedule = readSchedule(session, file);
      if (failed(schedule))
        return signalPassFailure();
      session.schedules.preloaded.push_back(std::move(*schedule));
    }
  }

private:
  ListOption<std::string> paths_{*this, "transform-library-paths",
                                 llvm::cl::desc("Files, or folders of .mlir files")};
};

} // namespace

void registerSchedulePasses() {
  PassRegistration<SchedulePass>();
  PassRegistration<PreloadPass>();
}

bool isSchedulePass(StringRef argument) {
  return substituteSchedulePass(argument) == kSchedulePass;
}

StringRef substituteSchedulePass(StringRef argument) {
  if (argument == "transform-interpreter")
    return kSchedulePass;
  return argument == "transform-preload-library" ? kPreloadPass : argument;
}

bool appliesScheduleFirst(Session &session, const Pipeline &pipeline) {
  Schedules &schedules = session.schedules;
  bool hasOption = static_cast<bool>(schedules.option.module);
  if (!hasOption && !schedules.embedded.module)
    return false;
  bool preloads = false;
  bool hasSteps = false;
  for (const PipelineStep &step : pipeline) {
    preloads |= substituteSchedulePass(step.name) == kPreloadPass;
    if (!isSchedulePass(step.name))
      continue;
    hasSteps = true;
    // As under mlir-opt, an interpreter prefers the schedule beside the payload to preloaded ones.
    if (!StringRef(step.options).contains("file=") && !(preloads && hasOption))
      return false;
  }
  // With no entry point it is a library for the pipeline's steps, or else a mistake to report.
  return !hasSteps || schedules.option.findEntryPoint(kDefaultEntryPoint) ||
         schedules.embedded.findEntryPoint(kDefaultEntryPoint);
}

} // namespace rt
