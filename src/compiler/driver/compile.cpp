#include "compiler/compile.h"

#include "compiler/driver/codegen.h"
#include "compiler/driver/fatal_errors.h"
#include "compiler/driver/parse.h"
#include "compiler/driver/pass_monitor.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/reproducer.h"
#include "compiler/driver/schedule_passes.h"
#include "compiler/driver/session.h"
#include "compiler/driver/transform_monitor.h"
#include "compiler/probe/probe.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rt {
namespace {

constexpr StringLiteral kChecksStage = "rt-checks";
constexpr StringLiteral kLowerStage = "rt-lower";

bool isReference(const Options &options) {
  return StringRef(options.pipeline).trim() == "reference";
}

FailureOr<std::vector<CpuTarget>> createTargets(Session &session) {
  std::vector<std::string> names = session.options().targets;
  if (names.empty())
    names.emplace_back("cpu");
  std::vector<CpuTarget> targets;
  for (const std::string &name : names) {
    FailureOr<CpuTarget> target = createCpuTarget(session, name);
    if (failed(target))
      return failure();
    targets.push_back(std::move(*target));
  }
  return targets;
}

/// Returns the payload, and leaves the schedules in the session.
OwningOpRef<ModuleOp> parseInputs(Session &session) {
  StepScope step(session, "parse");
  const Options &options = session.options();
  FailureOr<ParsedFile> source = parseFile(session, options.sourceName, session.request().source);
  if (failed(source))
    return nullptr;
  if (isReference(options))
    return std::move(source->payload);

  session.schedules.embedded = {options.sourceName, std::move(source->schedule)};
  if (!options.schedule.empty()) {
    std::string name = options.scheduleName;
    if (name == options.sourceName)
      name += " (schedule)";
    FailureOr<ParsedFile> file = parseFile(session, name, options.schedule);
    if (failed(file))
      return nullptr;
    if (!file->schedule) {
      (void)session.fail(name + ": the schedule holds no transform ops");
      return nullptr;
    }
    session.schedules.option = {name, std::move(file->schedule)};
  }
  return std::move(source->payload);
}

void warnOfUnappliedSchedules(Session &session) {
  for (const Schedule *schedule : session.schedules.all())
    if (Operation *entry = schedule->findEntryPoint(kDefaultEntryPoint))
      if (!schedule->wasApplied)
        emitWarning(entry->getLoc(), "this schedule was not applied: another took its place");
}

LogicalResult runSteps(Session &session, ArrayRef<PipelineStep> steps) {
  return success(llvm::all_of(
      steps, [&](const PipelineStep &step) { return succeeded(runStep(session, step)); }));
}

LogicalResult lower(Session &session, const Pipeline &pipeline, const CpuModel &cpu) {
  const Options &options = session.options();
  ModuleOp module = session.module;
  Settings{cpu, options.strictFp, options.checks, isReference(options)}.attachTo(module);
  {
    StepScope step(session, "signatures");
    if (failed(recordSignatures(module)))
      return failure();
  }
  if (failed(runStep(session, {{}, kChecksStage.str(), ""})))
    return failure();

  session.schedules.preloaded.clear();
  for (Schedule *schedule : session.schedules.all())
    schedule->wasApplied = false;
  if (appliesScheduleFirst(session, pipeline) && failed(runStep(session, {{}, kSchedulePass, ""})))
    return failure();

  // The dump after `schedule` follows the last of them.
  ArrayRef<PipelineStep> steps = pipeline;
  auto last = llvm::find_if(llvm::reverse(steps),
                            [](const PipelineStep &step) { return isSchedulePass(step.name); });
  size_t scheduling = steps.rend() - last;
  if (failed(runSteps(session, steps.take_front(scheduling))) ||
      failed(session.checkpoint("schedule", module)) ||
      failed(runSteps(session, steps.drop_front(scheduling))))
    return failure();
  if (failed(session.checkpoint("pipeline", module)))
    return failure();
  warnOfUnappliedSchedules(session);
  return runStep(session, {{}, kLowerStage.str(), ""});
}

void addVariant(Artifact &artifact, const CpuTarget &target, CompiledVariant compiled) {
  artifact.functions = std::move(compiled.interface.functions);
  artifact.imports = std::move(compiled.interface.imports);
  Variant &variant = artifact.variants.emplace_back();
  variant.triple = target.machine->getTargetTriple().str();
  variant.cpu = target.machine->getTargetCPU().str();
  variant.features = target.features;
  variant.objects.push_back(std::move(compiled.object));
  variant.constants = std::move(compiled.interface.constants);
}

/// Fails on an error, and also once the dump has been taken.
FailureOr<Artifact> buildArtifact(Session &session) {
  FailureOr<std::vector<CpuTarget>> targets = createTargets(session);
  FailureOr<Pipeline> pipeline = parsePipeline(session, session.options().pipeline);
  if (failed(targets) || failed(pipeline))
    return failure();
  OwningOpRef<ModuleOp> payload = parseInputs(session);
  if (!payload || failed(applyProbe(*payload, session.options().probe)) ||
      failed(session.checkpoint("parse", *payload)))
    return failure();

  bool dumpsOwnStep = llvm::any_of(*pipeline, [&](const PipelineStep &step) {
    return step.name == session.request().dumpAfter;
  });
  PassMonitor passMonitor(session, !dumpsOwnStep);
  TransformMonitor transformMonitor(session);
  Artifact artifact;
  for (const CpuTarget &target : *targets) {
    OwningOpRef<ModuleOp> module =
        &target == &targets->back() ? payload.release() : payload->clone();
    session.module = *module;
    if (failed(lower(session, *pipeline, target.model)))
      return failure();
    FailureOr<CompiledVariant> compiled = generateCode(session, target);
    if (failed(compiled))
      return failure();
    addVariant(artifact, target, std::move(*compiled));
  }
  if (!session.request().dumpAfter.empty())
    return session.fail("no stage '" + session.request().dumpAfter +
                            "' ran; the dump can follow: " + llvm::join(session.dumpPoints(), ", "),
                        RT_ERROR_INVALID_ARGUMENT);
  artifact.warnings = session.diagnostics().warnings();
  return artifact;
}

/// Fills `reply`, but for the bytes of the artifact, which it returns.
std::optional<Artifact> runSession(Session &session, CompileReply &reply) {
  size_t dialectCount = session.context()->getLoadedDialects().size();
  FailureOr<Artifact> artifact = buildArtifact(session);
  // Not through the diagnostics, which a dump has closed.
  if (session.context()->getLoadedDialects().size() != dialectCount) {
    reply.code = RT_ERROR_INTERNAL;
    reply.error = "a dialect was loaded after set-up";
    return std::nullopt;
  }
  if (failed(artifact) && !session.dump() && !session.diagnostics().hasErrors())
    (void)session.fail("the compiler failed without saying why", RT_ERROR_INTERNAL);

  reply.warnings = session.diagnostics().warnings();
  if (session.options().timePasses)
    reply.warnings.push_back(session.timer().report());
  reply.cacheable = session.cacheable;
  if (session.diagnostics().hasErrors()) {
    reply.code = session.failureCode();
    reply.error = session.diagnostics().errorText();
    return std::nullopt;
  }
  removeReproducer(session);
  if (session.dump())
    reply.output = std::move(*session.dump());
  return std::move(artifact);
}

} // namespace

CompileReply compile(const CompileRequest &request, const StepObserver &onStep) {
  CompileReply reply;
  std::optional<Artifact> artifact;
  auto session = std::make_unique<Session>(request, onStep);
  if (auto reason = catchFatalError([&] { artifact = runSession(*session, reply); })) {
    // Its context is in the middle of a pass, and not safe to destroy.
    Session *abandoned = session.release();
    reply.code = RT_ERROR_COMPILER_CRASH;
    reply.error = "MLIR gave up in " + abandoned->diagnostics().currentStep() + ": " + *reason;
    return reply;
  }
  session.reset(); // frees the context's copy of the weights before they are copied once more
  if (artifact)
    reply.output = writeArtifact(*artifact);
  return reply;
}

} // namespace rt
