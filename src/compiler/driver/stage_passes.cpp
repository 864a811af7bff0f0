#include "compiler/driver/stage_passes.h"

#include "compiler/driver/session.h"
#include "compiler/lower/records.h"
#include "compiler/mpi/stage.h"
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
};

constexpr StringLiteral kPrepareStage = "rt-prepare";

constexpr std::array kStages{
    Stage{"rt-mpi", "Partition over ranks, and turn mpi and shard ops into calls", addMpiStage},
    Stage{"rt-checks", "Derive shape checks", addChecksStage},
    Stage{"rt-import", "Reduce the input to a small core of ops", addImportStage},
    Stage{"rt-graph", "Fold and fuse on tensors, then bufferize", addGraphStage},
    Stage{"rt-cpu", "Make tiled, vectorized, parallel kernels", addCpuStage},
    Stage{"rt-gpu", "Map kernels to a GPU's workgroups", addGpuStage},
    Stage{"rt-lower", "Lower whatever is left to the llvm dialect", addLlvmStage},
    Stage{"rt-bufferize", "Turn all tensors into buffers", addBufferizeStep},
    Stage{"rt-memory", "Decide where each buffer lives and when it is freed", addMemoryPlanStep},
    Stage{"rt-element-checks", "Guard loads, stores, casts and divisions", addElementChecksStep},
    Stage{"rt-math", "Expand math and complex ops", addMathStep},
};

class StagePass : public PassWrapper<StagePass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StagePass)

  explicit StagePass(const Stage &stage) : stage_(stage) {}
  StringRef getArgument() const override { return stage_.name; }
  StringRef getDescription() const override { return stage_.description; }

  void runOnOperation() override {
    auto passes = PassManager::on<ModuleOp>(&getContext(), PassManager::Nesting::Implicit);
    // The verifier runs after the stage. Running it after each of our passes is for debugging.
    passes.enableVerifier(!Session::current().request().dumpAfter.empty());
    stage_.addPasses(passes);
    if (failed(passes.run(getOperation())))
      signalPassFailure();
  }

private:
  Stage stage_;
};

} // namespace

void registerStagePasses() {
  for (const Stage &stage : kStages)
    registerPass([&stage] { return std::make_unique<StagePass>(stage); });
  PassPipelineRegistration<>(kPrepareStage, "The first half of rt-lower", addPrepareStage);
}

bool isStagePass(StringRef argument) {
  return argument == kPrepareStage ||
         llvm::any_of(kStages, [&](const Stage &stage) { return stage.name == argument; });
}

bool isPreparedForLlvm(ModuleOp module) { return module->hasAttr(lower::kPreparedAttr); }

LogicalResult prepareForLlvm(ModuleOp module) {
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  addPrepareStage(passes);
  return passes.run(module);
}

} // namespace rt
