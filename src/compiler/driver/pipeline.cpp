#include "compiler/driver/pipeline.h"

#include "compiler/driver/schedule_passes.h"
#include "compiler/driver/session.h"
#include "compiler/memory/passes.h"
#include "compiler/sparse/passes.h"
#include "support/text.h"

#include "mlir/Pass/PassRegistry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/SaveAndRestore.h"

#include <algorithm>

using namespace mlir;

namespace rt {
namespace {

constexpr StringRef kCpuPipeline = "rt-import,rt-graph,rt-cpu";
/// rt-lower imports, bufferizes and makes plain loops.
constexpr StringRef kLevelZeroPipeline = "";
constexpr StringRef kGpuPipeline = "rt-import,rt-graph,rt-gpu";

bool isNameCharacter(char character) {
  return llvm::isAlnum(character) || StringRef("-_.").contains(character);
}

/// Drops the braces at the start of `text` and returns what was between them.
std::optional<StringRef> consumeBraces(StringRef &text) {
  int depth = 0;
  char quote = 0;
  for (auto [index, character] : llvm::enumerate(text)) {
    if (quote)
      quote = character == quote ? '\0' : quote;
    else if (character == '"' || character == '\'')
      quote = character;
    else if (character == '{')
      ++depth;
    else if (character == '}' && --depth == 0) {
      StringRef inside = text.slice(1, index);
      text = text.drop_front(index + 1);
      return inside;
    }
  }
  return std::nullopt;
}

/// MLIR's parser keeps its tree to itself, so the nesting is read here and the options there.
class PipelineReader {
public:
  PipelineReader(Session &session, StringRef text) : session_(session), rest_(text) {}

  FailureOr<Pipeline> read() {
    while (!(rest_ = rest_.ltrim()).empty())
      if (failed(readElement()))
        return failure();
    if (!anchors_.empty())
      return fail("missing ')' to close '" + anchors_.back() + "('");
    return std::move(steps_);
  }

private:
  LogicalResult readElement() {
    if (rest_.consume_front(","))
      return success();
    if (rest_.starts_with(")")) {
      if (anchors_.empty())
        return fail("unbalanced ')'");
      anchors_.pop_back();
      rest_ = rest_.drop_front();
      return success();
    }
    StringRef name = rest_.take_while(isNameCharacter);
    if (name.starts_with("-"))
      return fail("passes are written as in --pass-pipeline, with commas and no leading dashes: "
                  "canonicalize,one-shot-bufferize{bufferize-function-boundaries}");
    if (name.empty())
      return fail("expected the name of a pass");
    rest_ = rest_.drop_front(name.size()).ltrim();
    return rest_.consume_front("(") ? openAnchor(name) : readPass(name);
  }

  LogicalResult openAnchor(StringRef name) {
    auto op = RegisteredOperationName::lookup(name, session_.context());
    if (name != "any" && !(op && op->hasTrait<OpTrait::IsIsolatedFromAbove>()))
      return fail("'" + name + "' is not an op to nest passes on; options go in braces");
    if (static_cast<int64_t>(anchors_.size()) >= session_.options().maxNesting)
      return session_.fail("pipeline: nested deeper than max_nesting", RT_ERROR_LIMIT);
    anchors_.push_back(name.str());
    return success();
  }

  LogicalResult readPass(StringRef name) {
    PipelineStep step{anchors_, name.str(), ""};
    if (!step.anchors.empty() && llvm::is_contained({"builtin.module", "any"}, step.anchors[0]))
      step.anchors.erase(step.anchors.begin());
    if (rest_.starts_with("{")) {
      std::optional<StringRef> options = consumeBraces(rest_);
      if (!options)
        return fail("missing '}' after the options of '" + name + "'");
      // MLIR separates options by spaces alone.
      step.options = options->trim().str();
      std::ranges::replace_if(step.options, llvm::isSpace, ' ');
    }
    steps_.push_back(std::move(step));
    rest_ = rest_.ltrim();
    if (!rest_.empty() && !rest_.starts_with(",") && !rest_.starts_with(")"))
      return fail("expected ',' after '" + name + "'");
    return success();
  }

  LogicalResult fail(const Twine &message) {
    std::string place = rest_.empty() ? "at its end" : "at '" + rest_.take_front(40).str() + "'";
    return session_.fail("pipeline, " + place + ": " + message);
  }

  Session &session_;
  StringRef rest_;
  std::vector<std::string> anchors_;
  Pipeline steps_;
};

/// Pass::canScheduleOn is protected.
struct SchedulingProbe : Pass {
  static bool canRunOn(const Pass &pass, RegisteredOperationName op) {
    bool (Pass::*canScheduleOn)(RegisteredOperationName) const = &SchedulingProbe::canScheduleOn;
    return (pass.*canScheduleOn)(op);
  }
};

LogicalResult addEntry(Session &session, const PassRegistryEntry &entry, const PipelineStep &step,
                       OpPassManager &passes) {
  std::string reason;
  auto onError = [&](const Twine &message) {
    reason = message.str();
    return failure();
  };
  if (succeeded(entry.addToPipeline(passes, step.options, onError)))
    return success();
  reason += session.output().take();
  return session.fail("pipeline: cannot add '" + step.name + "{" + step.options +
                      "}': " + StringRef(reason).trim(": \n"));
}

/// The ops to nest a pass on. MLIR nests a pass of func.func by itself, but not one that takes any
/// kind of function; and it takes a module's pass inside a function, where it never runs.
FailureOr<std::vector<std::string>> anchorsOfPass(Session &session, const PassInfo &info,
                                                  const PipelineStep &step) {
  OpPassManager trial;
  if (failed(addEntry(session, info, step, trial)))
    return failure();
  std::vector<std::string> anchors = step.anchors;
  std::string innermost = anchors.empty() ? "builtin.module" : anchors.back();
  auto anchor = RegisteredOperationName::lookup(innermost, session.context());
  if (!anchor || SchedulingProbe::canRunOn(*trial.begin(), *anchor))
    return anchors;
  if (!anchor->hasTrait<OpTrait::SymbolTable>())
    return session.fail("pipeline: '" + step.name + "' cannot run inside " + innermost + "(...)");
  anchors.emplace_back(trial.begin()->getOpName().value_or("any"));
  return anchors;
}

LogicalResult addStep(Session &session, const PipelineStep &step, OpPassManager &passes) {
  StringRef name = substituteSchedulePass(step.name);
  const PassRegistryEntry *entry = PassPipelineInfo::lookup(name);
  FailureOr<std::vector<std::string>> anchors = step.anchors;
  if (const PassInfo *info = entry ? nullptr : PassInfo::lookup(name)) {
    entry = info;
    anchors = anchorsOfPass(session, *info, step);
  }
  if (!entry)
    return session.fail(
        "pipeline: '" + step.name +
        "' is not a pass of ours or of MLIR " LLVM_VERSION_STRING
        "; the option takes default, reference or a list of passes" +
        didYouMean(name, {"default", "reference", "rt-import", "rt-graph", "rt-cpu", "rt-gpu",
                          "rt-bufferize", "rt-schedule", "rt-lower", "canonicalize"}));
  if (failed(anchors))
    return failure();

  addGuardFor(name, passes);
  OpPassManager shielded(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
  OpPassManager *nested = sparse::dropsEncodings(name) ? &shielded : &passes;
  for (const std::string &anchor : *anchors)
    nested = anchor == "any" ? &nested->nestAny() : &nested->nest(anchor);
  PipelineStep adjusted = step;
  adjusted.options = sparse::adjustOptions(name, step.options);
  // Without this upstream refuses a loop that yields a new tensor.
  if (name == "one-shot-bufferize" &&
      !StringRef(step.options).contains("allow-return-allocs-from-loops"))
    adjusted.options = "allow-return-allocs-from-loops " + step.options;
  if (failed(addEntry(session, *entry, adjusted, *nested)))
    return failure();
  if (!shielded.empty())
    passes.addPass(sparse::createHideSparseOpsPass(std::move(shielded)));
  addRepairFor(name, passes);
  return success();
}

} // namespace

FailureOr<Pipeline> parsePipeline(Session &session, StringRef text, bool forGpu) {
  text = text.trim();
  if (text == "reference")
    return Pipeline();
  if (text == "default")
    text = forGpu                            ? kGpuPipeline
           : session.options().optLevel == 0 ? kLevelZeroPipeline
                                             : kCpuPipeline;
  FailureOr<Pipeline> pipeline = PipelineReader(session, text).read();
  if (failed(pipeline))
    return failure();
  OpPassManager trial(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
  for (const PipelineStep &step : *pipeline)
    if (failed(addStep(session, step, trial)))
      return failure();
  // rt-mpi has done their work, and the first fails on a function that is left with no annotation.
  llvm::erase_if(*pipeline, [](const PipelineStep &step) {
    return step.name == "sharding-propagation" || step.name == "shard-partition";
  });
  return pipeline;
}

LogicalResult runStep(Session &session, const PipelineStep &step) {
  auto passes = PassManager::on<ModuleOp>(session.context(), PassManager::Nesting::Implicit);
  if (failed(addStep(session, step, passes)))
    return failure();
  // At level 0 that would take a twentieth of the time, and LLVM verifies what we have lowered.
  if (session.options().optLevel == 0 && isStagePass(step.name))
    passes.enableVerifier(false);
  llvm::SaveAndRestore verified(session.diagnostics().verifiedStep, step.name);
  if (failed(passes.run(session.module)))
    return session.diagnostics().hasErrors() ? failure()
                                             : session.fail("'" + step.name + "' failed");
  return session.checkpoint(step.name, session.module);
}

bool isLlvmConversion(StringRef argument) {
  // That one only turns the sparsifier's bookkeeping into structs, long before buffers are freed.
  if (argument == "sparse-storage-specifier-to-llvm")
    return false;
  return argument.contains("-to-llvm") || argument == "convert-gpu-to-nvvm" ||
         argument == "convert-gpu-to-rocdl";
}

bool mentionsLlvmConversion(StringRef pipelineText) {
  while (!(pipelineText = pipelineText.drop_until(isNameCharacter)).empty()) {
    StringRef name = pipelineText.take_while(isNameCharacter);
    if (isLlvmConversion(name))
      return true;
    pipelineText = pipelineText.drop_front(name.size());
    if (pipelineText.starts_with("{"))
      consumeBraces(pipelineText);
  }
  return false;
}

} // namespace rt
