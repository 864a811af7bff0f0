#include "compiler/device/passes.h"
#include "compiler/device/target.h"
#include "compiler/emulate/passes.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"
#include "compiler/map_forall/passes.h"
#include "compiler/profile/profile.h"
#include "compiler/stages.h"
#include "compiler/tm_tensor/passes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace rt {
namespace {

class Step : public PassWrapper<Step, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Step)
  using Body = LogicalResult (*)(ModuleOp);

  Step(StringRef name, Body body) : name_(name), body_(body) {}
  StringRef getName() const override { return name_; }
  StringRef getArgument() const override { return name_; }

  void runOnOperation() override {
    if (failed(body_(getOperation())))
      signalPassFailure();
  }

private:
  StringRef name_;
  Body body_;
};

/// Runs a half of rt-lower unless the module has been through it, as `mark` says.
class Half : public PassWrapper<Half, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Half)
  using Populate = void (*)(OpPassManager &);

  Half(StringRef name, StringRef mark, Populate populate)
      : name_(name), mark_(mark), populate_(populate) {}
  StringRef getName() const override { return name_; }
  StringRef getArgument() const override { return name_; }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(mark_))
      return markAllAnalysesPreserved();
    OpPassManager passes(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
    populate_(passes);
    if (failed(runPipeline(passes, module)))
      return signalPassFailure();
    module->setAttr(mark_, UnitAttr::get(&getContext()));
  }

private:
  StringRef name_;
  StringRef mark_;
  Populate populate_;
};

/// Runs one of upstream's passes only if the module has an op of the dialect that it lowers.
class IfUsed : public PassWrapper<IfUsed, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IfUsed)
  using Create = std::unique_ptr<Pass> (*)();

  IfUsed(StringRef dialect, Create create) : dialect_(dialect), create_(create) {}
  StringRef getArgument() const override { return "rt-lower-leftovers"; }

  void runOnOperation() override {
    const Dialect *dialect = getContext().getLoadedDialect(dialect_);
    const auto isOfDialect = [&](Operation *op) {
      return op->getDialect() == dialect ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (!getOperation().walk(isOfDialect).wasInterrupted())
      return markAllAnalysesPreserved();
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(create_());
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }

private:
  StringRef dialect_;
  Create create_;
};

void addStep(OpPassManager &passes, StringRef name, Step::Body body) {
  passes.addPass(std::make_unique<Step>(name, body));
}

void populateFirstHalf(OpPassManager &passes) {
  addStep(passes, "rt-flatten-modules", lower::flattenModules);
  addStep(passes, "rt-run-synchronously", lower::runSynchronously);
  addImportStage(passes);
  addBufferizeStep(passes);
  addStep(passes, "rt-lower-tm-tensor", tm_tensor::lowerToLoops);
  addStep(passes, "rt-place-timers", profile::placeTimers);
  addStep(passes, "rt-lower-openmp", lower::lowerOpenMp);
  addStep(passes, "rt-map-forall", [](ModuleOp module) {
    if (device::targetOf(module))
      map_forall::mapToLaunches(module);
    return success();
  });
  addStep(passes, "rt-offload-launches", device::offloadLaunches);
  addStep(passes, "rt-record-faults", device::recordFaults);
  addStep(passes, "rt-flatten-kernels", device::flattenKernels);
  addStep(passes, "rt-compile-kernels", device::compileKernels);
  addStep(passes, "rt-emulate-launches", emulate::emulateLaunches);
  addStep(passes, "rt-move-to-host", lower::moveToHost);
  // Before the loops are made: a linalg op's own loads are covered by its shape checks.
  addElementChecksStep(passes);
  passes.addPass(std::make_unique<IfUsed>("linalg", createConvertLinalgToLoopsPass));
  passes.addPass(std::make_unique<IfUsed>("affine", createLowerAffinePass));
  addStep(passes, "rt-mark-device-buffers", device::markDeviceBuffers);
  addMemoryPlanStep(passes);
  addStep(passes, "rt-export-functions", lower::exportFunctions);
  passes.addPass(createSymbolDCEPass());
  addStep(passes, "rt-sync-host-uses", device::syncHostUses);
  addStep(passes, "rt-roll-vectors", [](ModuleOp module) {
    // Twice what the registers of any CPU hold, in f32.
    lower::rollVectors(module, /*mostLanes=*/1024);
    return success();
  });
  addMathStep(passes);
  addStep(passes, "rt-lower-prints", lower::lowerPrints);
  addStep(passes, "rt-lower-vectors", lower::lowerVectors);
  addStep(passes, "rt-resolve-reshapes", lower::resolveReshapes);
  addStep(passes, "rt-lower-atomics", lower::lowerAtomics);
  addStep(passes, "rt-lower-copies", lower::lowerCopies);
  addStep(passes, "rt-lower-allocations", lower::lowerAllocations);
  addStep(passes, "rt-lower-globals", lower::lowerGlobals);
  addStep(passes, "rt-name-kernels", profile::nameKernels);
  addStep(passes, "rt-outline-parallel-loops", lower::outlineParallelLoops);
  addStep(passes, "rt-lower-checks", lower::lowerChecks);
  addStep(passes, "rt-bind-imports", lower::bindImports);
}

void populateSecondHalf(OpPassManager &passes) {
  addStep(passes, "rt-convert-to-llvm", lower::convertToLlvm);
  // A user's conversions may have declared more.
  addStep(passes, "rt-bind-imports", lower::bindImports);
  addStep(passes, "rt-bound-stack", lower::boundStack);
  addStep(passes, "rt-thread-frame", lower::threadFrame);
  addStep(passes, "rt-finish-module", lower::finishModule);
}

} // namespace

void addPrepareStage(OpPassManager &passes) {
  passes.addPass(std::make_unique<Half>("rt-prepare", lower::kPreparedAttr, populateFirstHalf));
}

void addLlvmStage(OpPassManager &passes) {
  addPrepareStage(passes);
  passes.addPass(std::make_unique<Half>("rt-llvm", lower::kLoweredAttr, populateSecondHalf));
}

} // namespace rt
