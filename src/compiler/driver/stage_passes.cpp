#include "compiler/driver/stage_passes.h"

#include "compiler/driver/session.h"
#include "compiler/stages.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <array>

using namespace mlir;

namespace rt {
namespace {

struct Stage {
  StringLiteral name;
  StringLiteral description;
  void (*addPasses)(OpPassManager &);
  /// For a stage that may run only once: the flag that says it has.
  bool Lowering::*hasRun = nullptr;
};

void addLowerStage(OpPassManager &passes);

constexpr Stage kPrepare{"rt-prepare", "The first half of rt-lower", addPrepareStage,
                         &Lowering::prepared};
constexpr Stage kConvert{"rt-llvm", "The second half of rt-lower", addLlvmStage,
                         &Lowering::converted};
constexpr std::array kStages{
    Stage{"rt-checks", "Derive shape checks", addChecksStage},
    Stage{"rt-import", "Reduce the input to a small core of ops", addImportStage},
    Stage{"rt-graph", "Fold and fuse on tensors, then bufferize", addGraphStage},
    Stage{"rt-cpu", "Make tiled, vectorized, parallel kernels", addCpuStage},
    Stage{"rt-lower", "Lower whatever is left to the llvm dialect", addLowerStage},
    Stage{"rt-bufferize", "Turn all tensors into buffers", addBufferizeStep},
    Stage{"rt-memory", "Decide where each buffer lives and when it is freed", addMemoryPlanStep},
    Stage{"rt-element-checks", "Guard loads, stores, casts and divisions", addElementChecksStep},
    Stage{"rt-math", "Expand math and complex ops", addMathStep},
    kPrepare,
};

class StagePass : public PassWrapper<StagePass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StagePass)

  explicit StagePass(const Stage &stage) : stage_(stage) {}
  StringRef getArgument() const override { return stage_.name; }
  StringRef getDescription() const override { return stage_.description; }

  void runOnOperation() override {
    Session &session = Session::current();
    if (stage_.hasRun && getOperation() != session.lowering.module) {
      getOperation().emitError() << stage_.name << " runs only on the outermost module";
      return signalPassFailure();
    }
    if (stage_.hasRun && std::exchange(session.lowering.*stage_.hasRun, true))
      return markAllAnalysesPreserved();

    auto passes = PassManager::on<ModuleOp>(&getContext(), PassManager::Nesting::Implicit);
    // The verifier runs after the stage. Running it after each of our passes is for debugging.
    passes.enableVerifier(!session.request().dumpAfter.empty());
    stage_.addPasses(passes);
    if (failed(passes.run(getOperation())))
      signalPassFailure();
  }

private:
  Stage stage_;
};

void addLowerStage(OpPassManager &passes) {
  passes.addPass(std::make_unique<StagePass>(kPrepare));
  passes.addPass(std::make_unique<StagePass>(kConvert));
}

} // namespace

void registerStagePasses() {
  for (const Stage &stage : kStages)
    registerPass([&stage] { return std::make_unique<StagePass>(stage); });
}

bool isStagePass(StringRef argument) {
  return llvm::any_of(kStages, [&](const Stage &stage) { return stage.name == argument; });
}

LogicalResult prepareForLlvm(Session &session) {
  if (session.lowering.prepared)
    return success();
  auto passes = PassManager::on<ModuleOp>(session.context());
  passes.addPass(std::make_unique<StagePass>(kPrepare));
  return passes.run(session.lowering.module);
}

} // namespace rt
