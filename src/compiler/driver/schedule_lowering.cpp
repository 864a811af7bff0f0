#include "compiler/driver/schedule_lowering.h"

#include "compiler/driver/pipeline.h"
#include "compiler/driver/session.h"
#include "compiler/driver/stage_passes.h"
#include "compiler/lower/records.h"
#include "compiler/memory/passes.h"

#include "mlir/Dialect/Bufferization/TransformOps/BufferizationTransformOps.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using transform::TransformState;

namespace rt {
namespace {

bool convertsToLlvm(transform::ApplyRegisteredPassOp apply) {
  StringRef name = apply.getPassName();
  if (isLlvmConversion(name) || name == "rt-prepare" || name == "rt-lower")
    return true;
  const PassPipelineInfo *pipeline = PassPipelineInfo::lookup(name);
  OpPassManager passes(OpPassManager::Nesting::Implicit);
  if (!pipeline ||
      failed(pipeline->addToPipeline(passes, "", [](const Twine &) { return failure(); })))
    return false;
  std::string text;
  llvm::raw_string_ostream stream(text);
  passes.printAsTextualPipeline(stream);
  return mentionsLlvmConversion(text);
}

/// A loop over handles keeps its own list of ops, which nothing can update, so a conversion in its
/// body counts as the loop's.
bool convertsToLlvm(Operation *transform) {
  if (!isa<transform::ApplyRegisteredPassOp, transform::ApplyConversionPatternsOp,
           transform::ForeachOp>(transform))
    return false;
  WalkResult result = transform->walk([](Operation *op) {
    auto apply = dyn_cast<transform::ApplyRegisteredPassOp>(op);
    bool converts =
        apply ? convertsToLlvm(apply) : op->getName().getStringRef().contains("_to_llvm");
    return converts ? WalkResult::interrupt() : WalkResult::advance();
  });
  return result.wasInterrupted();
}

/// Carries handles over a change that the interpreter cannot track.
class HandleKeeper : public TransformState::Extension {
public:
  explicit HandleKeeper(TransformState &state) : Extension(state) {}

  /// Points the handles of symbols at stand-ins, and empties all others.
  void release(ModuleOp module) {
    module.getBody()->walk([&](Operation *op) {
      releaseValues(op);
      SmallVector<Value> handles;
      if (failed(getTransformState().getHandlesForPayloadOp(op, handles, true)))
        return;
      auto symbol = dyn_cast<SymbolOpInterface>(op);
      Operation *standIn = nullptr;
      if (symbol && op->getParentOp() == module)
        standIn = standIns_.emplace_back(ModuleOp::create(op->getLoc(), symbol.getName())).get();
      (void)replacePayloadOp(op, standIn);
    });
  }

  void restore(ModuleOp module) {
    DenseMap<StringAttr, Operation *> symbols;
    for (auto symbol : module.getOps<SymbolOpInterface>())
      symbols.try_emplace(lower::userNameOf(symbol), symbol);
    for (OwningOpRef<ModuleOp> &standIn : standIns_)
      (void)replacePayloadOp(*standIn, symbols.lookup(standIn->getSymNameAttr()));
  }

private:
  void releaseValues(Operation *op) {
    for (Value result : op->getResults())
      (void)replacePayloadValue(result, nullptr);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Value argument : block.getArguments())
          (void)replacePayloadValue(argument, nullptr);
  }

  std::vector<OwningOpRef<ModuleOp>> standIns_;
};

/// Whether `transform` consumes every function, so that no handle into one outlives it.
bool takesAllFunctions(Operation *transform, ModuleOp module, const TransformState &state) {
  auto targets = llvm::to_vector(state.getPayloadOps(transform->getOperand(0)));
  return llvm::is_contained(targets, module) ||
         llvm::all_of(module.getOps<FunctionOpInterface>(), [&](FunctionOpInterface function) {
           return function.isExternal() || llvm::is_contained(targets, function.getOperation());
         });
}

LogicalResult runWorkarounds(Session &session, void (*add)(StringRef, OpPassManager &),
                             StringRef passName) {
  auto passes = PassManager::on<ModuleOp>(session.context(), PassManager::Nesting::Implicit);
  add(passName, passes);
  return passes.empty() ? success() : passes.run(session.module);
}

} // namespace

FailureOr<StringRef> guardAsInPipeline(Session &session, Operation *transform,
                                       const TransformState &state) {
  StringRef passName;
  if (auto apply = dyn_cast<transform::ApplyRegisteredPassOp>(transform)) {
    passName = apply.getPassName();
  } else if (auto bufferize = dyn_cast<transform::OneShotBufferizeOp>(transform)) {
    // Without this upstream refuses a loop that yields a new tensor.
    bufferize.setAllowReturnAllocsFromLoops(true);
    passName = "one-shot-bufferize";
  }
  if (passName.empty() || !takesAllFunctions(transform, session.module, state))
    return StringRef();
  if (failed(runWorkarounds(session, addGuardFor, passName)))
    return failure();
  return passName;
}

LogicalResult repairAsInPipeline(Session &session, StringRef passName) {
  return passName.empty() ? success() : runWorkarounds(session, addRepairFor, passName);
}

LogicalResult prepareIfConverting(Session &session, Operation *transform, TransformState &state) {
  if (!convertsToLlvm(transform))
    return success();
  // The schedule cannot know of the ops that rt-lower adds, and rt-lower converts what is left.
  if (auto conversion = dyn_cast<transform::ApplyConversionPatternsOp>(transform))
    conversion.setPartialConversion(true);
  if (isPreparedForLlvm(session.module))
    return success();

  HandleKeeper handles(state);
  handles.release(session.module);
  LogicalResult result = prepareForLlvm(session.module);
  handles.restore(session.module);
  return result;
}

} // namespace rt
