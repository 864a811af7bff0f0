#include "compiler/compile.h"

#include "artifact/lay_out_artifact.h"
#include "compiler/device/records.h"
#include "compiler/device/target.h"
#include "compiler/driver/codegen.h"
#include "compiler/driver/context.h"
#include "compiler/driver/fatal_errors.h"
#include "compiler/driver/parameter_names.h"
#include "compiler/driver/parse.h"
#include "compiler/driver/pass_monitor.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/reproducer.h"
#include "compiler/driver/schedule_passes.h"
#include "compiler/driver/session.h"
#include "compiler/driver/transform_monitor.h"
#include "compiler/graph/constant_data.h"
#include "compiler/mpi/stage.h"
#include "compiler/probe/probe.h"
#include "compiler/profile/profile.h"
#include "support/text.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rt {
namespace {

constexpr StringLiteral kChecksStage = "rt-checks";
constexpr StringLiteral kLowerStage = "rt-lower";

bool isReference(const Options &options) {
  return StringRef(options.pipeline).trim() == "reference";
}

/// False for the built-in pipelines on their own.
bool mayApplyTransforms(Session &session) {
  return !llvm::is_contained({"default", "reference"},
                             StringRef(session.options().pipeline).trim()) ||
         session.schedules.embedded.module || session.schedules.option.module;
}

/// What one value of the `target` option asks for.
struct VariantPlan {
  std::string name;
  CpuTarget host;
  std::unique_ptr<device::Target> gpu; // null for a CPU
  Pipeline pipeline;
  int64_t subgroupSize;
};

FailureOr<VariantPlan> planVariant(Session &session, StringRef name) {
  std::unique_ptr<device::Target> gpu;
  if (name.split(':').first != "cpu") {
    std::string why;
    gpu = device::createTarget(name, why);
    if (const std::string cpu = "cpu:" + name.str(); !gpu && isCpuTarget(cpu))
      why = "did you mean '" + cpu + "'?";
    if (!gpu)
      return session.fail("unknown target '" + name + "': " + why, RT_ERROR_INVALID_ARGUMENT);
  }
  int64_t subgroupSize = gpu ? gpu->subgroupSize() : Settings().subgroupSize;
  if (StringRef emulated = session.options().emulate; !emulated.empty() && emulated != "cpu") {
    std::string why;
    const std::unique_ptr<device::Target> model = device::createTarget(emulated, why);
    if (!model)
      return session.fail("cannot emulate '" + emulated + "': " + why, RT_ERROR_INVALID_ARGUMENT);
    if (!gpu)
      subgroupSize = model->subgroupSize();
  }
  FailureOr<CpuTarget> host = gpu ? createBaselineTarget(session) : createCpuTarget(session, name);
  FailureOr<Pipeline> pipeline = parsePipeline(session, session.options().pipeline, gpu != nullptr);
  if (failed(host) || failed(pipeline))
    return failure();
  return VariantPlan{name.str(), std::move(*host), std::move(gpu), std::move(*pipeline),
                     subgroupSize};
}

FailureOr<std::vector<VariantPlan>> planVariants(Session &session) {
  std::vector<std::string> names = session.options().targets;
  if (names.empty())
    names.emplace_back("cpu");
  std::vector<VariantPlan> plans;
  for (const std::string &name : names) {
    FailureOr<VariantPlan> plan = planVariant(session, name);
    if (failed(plan))
      return failure();
    plans.push_back(std::move(*plan));
  }
  return plans;
}

/// Returns the payload, and leaves the schedules in the session.
OwningOpRef<ModuleOp> parseInputs(Session &session) {
  StepScope step(session, "parse");
  const Options &options = session.options();
  FailureOr<ParsedFile> source =
      parseFile(session, options.sourceName, session.request().source, session.request().weights);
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

void attachPlan(Session &session, const VariantPlan &plan) {
  const Options &options = session.options();
  ModuleOp module = session.module;
  Settings settings{plan.host.model, options.strictFp, options.checks, isReference(options)};
  settings.subgroupSize = plan.subgroupSize;
  if (plan.gpu) {
    device::attachTarget(module, plan.name);
    device::allowMatrixUnits(module, options.matrixUnits);
  }
  settings.attachTo(module);
  if (options.profile)
    module->setAttr(profile::kProfileAttr, UnitAttr::get(session.context()));
  if (StringRef text = session.request().dumpAfter; plan.gpu && (text == "llvm" || text == "asm"))
    module->setAttr(device::kTextFormatAttr, StringAttr::get(session.context(), text));
}

LogicalResult lowerModule(Session &session, const Pipeline &pipeline) {
  ModuleOp module = session.module;
  if (needsMpiStage(module) && failed(runStep(session, {{}, "rt-mpi", ""})))
    return failure();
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

/// An artifact whose weights still lie in the context.
struct Product {
  Artifact artifact;
  std::vector<ScatteredBytes> constants; // of each variant
};

/// An artifact has one interface, which must allow for what any variant does.
LogicalResult mergeInterface(Session &session, Artifact &artifact, ModuleInterface &interface) {
  const auto sameName = [](const auto &a, const auto &b) {
    return a.signature.name == b.signature.name;
  };
  if (!artifact.variants.empty() &&
      (!std::ranges::equal(artifact.functions, interface.functions, sameName) ||
       !std::ranges::equal(artifact.imports, interface.imports, sameName)))
    return session.fail("the targets need different functions or imports; compile them apart");
  for (auto [known, function] : llvm::zip(artifact.functions, interface.functions)) {
    function.readsGlobals |= known.readsGlobals;
    function.writesGlobals |= known.writesGlobals;
    for (auto [before, now] : llvm::zip(known.signature.arguments, function.signature.arguments))
      now.flags |= before.flags;
  }
  artifact.functions = std::move(interface.functions);
  artifact.imports = std::move(interface.imports);
  return success();
}

/// Compiles the session's module. Fails on an error, and also once the dump has been taken.
LogicalResult addVariant(Session &session, Product &product, const VariantPlan &plan) {
  Artifact &artifact = product.artifact;
  attachPlan(session, plan);
  if (failed(lowerModule(session, plan.pipeline)))
    return failure();
  DeviceCode kernels = device::takeDeviceCode(session.module);
  if (!kernels.images.empty() &&
      (session.wantsDumpAfter("llvm") || session.wantsDumpAfter("asm"))) {
    session.finishWithDump(std::move(kernels.images.front().bytes));
    return failure();
  }
  const CpuTarget &target = plan.host;
  FailureOr<CompiledVariant> compiled = generateCode(session, target);
  if (failed(compiled) || failed(mergeInterface(session, artifact, compiled->interface)))
    return failure();

  Variant &variant = artifact.variants.emplace_back();
  variant.triple = target.emitter->machine().getTargetTriple().str();
  variant.cpu = target.emitter->machine().getTargetCPU().str();
  variant.features = target.features;
  variant.objects = std::move(compiled->objects);
  product.constants.push_back(std::move(compiled->interface.constants));
  variant.device = std::move(kernels);
  return success();
}

LogicalResult refuseDump(Session &session) {
  const std::string &stage = session.request().dumpAfter;
  const std::vector<std::string> &points = session.dumpPoints();
  std::string hint = didYouMean(stage, std::vector<std::string_view>(points.begin(), points.end()));
  if (hint.empty())
    hint = "; the dump can follow: " + llvm::join(points, ", ");
  return session.fail("no stage '" + stage + "' ran" + hint, RT_ERROR_INVALID_ARGUMENT);
}

/// Fails on an error, and also once the dump has been taken.
FailureOr<Product> buildProduct(Session &session) {
  FailureOr<std::vector<VariantPlan>> plans = planVariants(session);
  if (failed(plans))
    return failure();
  OwningOpRef<ModuleOp> payload = parseInputs(session);
  if (!payload || failed(applyProbe(*payload, session.options().probe)) ||
      failed(session.checkpoint("parse", *payload)))
    return failure();

  FailureOr<ParameterNames> names = ParameterNames::take(*payload);
  if (failed(names))
    return failure();

  bool dumpsOwnStep = llvm::any_of(plans->front().pipeline, [&](const PipelineStep &step) {
    return step.name == session.request().dumpAfter;
  });
  PassMonitor passMonitor(session, !dumpsOwnStep);
  std::optional<TransformMonitor> transformMonitor;
  if (mayApplyTransforms(session))
    transformMonitor.emplace(session);
  Product product;
  for (const VariantPlan &plan : *plans) {
    OwningOpRef<ModuleOp> module = &plan == &plans->back() ? payload.release() : payload->clone();
    session.module = *module;
    session.module->removeAttr(graph::kOwnsConstantsAttr);
    // Only the last target may free weights. A dump is spared the attribute.
    if (!payload && session.request().dumpAfter.empty())
      session.module->setAttr(graph::kOwnsConstantsAttr, UnitAttr::get(session.context()));
    if (failed(addVariant(session, product, plan)))
      return failure();
  }
  if (!session.request().dumpAfter.empty())
    return refuseDump(session);
  for (FunctionInfo &function : product.artifact.functions)
    names->applyTo(function.signature);
  product.artifact.warnings = session.diagnostics().warnings();
  return product;
}

/// Fills `reply`. The output is what it returns, or else the session's dump.
std::optional<Product> runSession(Session &session, CompileReply &reply) {
  size_t dialectCount = session.context()->getLoadedDialects().size();
  FailureOr<Product> product = buildProduct(session);
  // Not through the diagnostics, which a dump has closed.
  if (session.context()->getLoadedDialects().size() != dialectCount) {
    reply.code = RT_ERROR_INTERNAL;
    reply.error = "a dialect was loaded after set-up";
    return std::nullopt;
  }
  if (failed(product) && !session.dump() && !session.diagnostics().hasErrors())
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
  return std::move(product);
}

/// Whether the next compile cannot tell that its context has served this one. Other people's passes
/// may keep anything there, and a struct's name stays bound to its fields.
bool leavesNoTrace(Session &session) {
  const CompileRequest &request = session.request();
  const StringRef source = request.source;
  const bool isPlainText = request.weights.empty() && !source.contains('\0');
  return !mayApplyTransforms(session) && isPlainText && !source.contains("struct");
}

} // namespace

CompileReply compile(const CompileRequest &request, const StepObserver &onStep,
                     const OutputSink &onOutput) {
  CompileReply reply;
  std::optional<Product> product;
  std::unique_ptr<MLIRContext> context = takeContext();
  auto session = std::make_unique<Session>(request, onStep, context.get());
  if (auto reason = catchFatalError([&] { product = runSession(*session, reply); })) {
    // Its context is in the middle of a pass, and not safe to destroy.
    Session *abandoned = session.release();
    std::ignore = context.release();
    reply.code = RT_ERROR_COMPILER_CRASH;
    reply.error = "MLIR gave up in " + abandoned->diagnostics().currentStep() + ": " + *reason;
    return reply;
  }
  if (product)
    onOutput(layOutArtifact(product->artifact, std::move(product->constants)));
  else if (reply.code == RT_OK && session->dump())
    onOutput(ScatteredBytes(Bytes{*session->dump(), /*disposable=*/true}));
  const bool isReusable = product && leavesNoTrace(*session);
  session.reset();
  if (isReusable)
    offerContext(std::move(context), request.source.size());
  return reply;
}

} // namespace rt
