// rt-lower-linalg: upstream's convert-linalg-to-loops, on each function but the generated kernels
// that are loops already. It also folds all that it sees, and those kernels are most of a model.

#include "compiler/checks/passes.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt::checks {
namespace {

bool isFinishedKernel(Operation &function) {
  return function.hasAttr(kKernelAttr) &&
         !function.walk([](linalg::LinalgOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

struct LowerLinalgPass : PassWrapper<LowerLinalgPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerLinalgPass)
  StringRef getArgument() const override { return "rt-lower-linalg"; }

  void runOnOperation() override {
    OpPassManager passes;
    passes.addPass(createConvertLinalgToLoopsPass());
    for (Operation &op : getOperation().getOps())
      if (op.hasTrait<OpTrait::IsIsolatedFromAbove>() && !isFinishedKernel(op) &&
          failed(runPipeline(passes, &op)))
        return signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createLowerLinalgPass() { return std::make_unique<LowerLinalgPass>(); }

} // namespace rt::checks
