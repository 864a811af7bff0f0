// Bufferizes a module that has no sparse tensor, ahead of the sparsifier. That one runs One-Shot
// Bufferize after rewrites of its own, which undo the workarounds for its faults.
#include "compiler/import/passes.h"
#include "compiler/memory/passes.h"

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt {
namespace {

bool mentionsSparseTensor(ModuleOp module) {
  auto check = [](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    bool sparse = function ? sparse_tensor::hasAnySparseType(function.getArgumentTypes())
                           : sparse_tensor::hasAnySparseResult(op);
    return sparse ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(check).wasInterrupted();
}

struct BufferizeIfDensePass : PassWrapper<BufferizeIfDensePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BufferizeIfDensePass)
  StringRef getArgument() const override { return "rt-bufferize-if-dense"; }

  void runOnOperation() override {
    if (mentionsSparseTensor(getOperation()))
      return markAllAnalysesPreserved();
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(createReduceToCorePass(/*onlyUnbufferizable=*/true));
    passes.addPass(createBufferizePass());
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createBufferizeIfDensePass() {
  return std::make_unique<BufferizeIfDensePass>();
}

} // namespace rt
