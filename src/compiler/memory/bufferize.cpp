// Turns tensors into buffers with One-Shot Bufferize, and frees none.
//
//   func @f(%x: tensor<4xf32>) -> tensor<4xf32>       func @f(%x: memref<4xf32>) -> memref<4xf32>
//     %e = tensor.empty()                        =>     %y = memref.alloc()
//     %y = linalg.exp ins(%x) outs(%e)                  linalg.exp ins(%x) outs(%y)
#include "compiler/memory/canonicalize.h"
#include "compiler/memory/passes.h"
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace rt {

bool hasTensors(func::FuncOp function) {
  if (llvm::any_of(function.getArgumentTypes(), isTensor) ||
      llvm::any_of(function.getResultTypes(), isTensor))
    return true;
  auto check = [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), isTensor) ? WalkResult::interrupt()
                                                        : WalkResult::advance();
  };
  return function.walk(check).wasInterrupted();
}

OneShotBufferizationOptions bufferizationOptions() {
  OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.allowReturnAllocsFromLoops = true;
  options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
  // Upstream refuses one with several exits, even if it yields no tensor.
  options.opFilter.denyOperation([](Operation *op) {
    return isa<scf::ExecuteRegionOp>(op) && llvm::none_of(op->getResultTypes(), isTensor);
  });
  return options;
}

namespace {

struct BufferizePass : PassWrapper<BufferizePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BufferizePass)
  StringRef getArgument() const override { return "rt-bufferize"; }

  void runOnOperation() override {
    auto functions = llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), hasTensors);
    if (functions.empty())
      return markAllAnalysesPreserved();
    for (func::FuncOp function : functions) {
      // A tensor may share its buffer with others, so only the memory plan knows when to free it.
      function.walk([](DeallocTensorOp op) { op.erase(); });
      unshareEmptyTensors(function);
      computeInDestinations(function);
    }

    OpPassManager guard(ModuleOp::getOperationName());
    addBufferizationGuardStep(guard);
    BufferizationState state;
    if (failed(runPipeline(guard, getOperation())) ||
        failed(runOneShotModuleBufferize(getOperation(), bufferizationOptions(), state)))
      return signalPassFailure();

    // An update in place leaves a copy between two equal views, which these find and drop.
    OpPassManager cleanup(func::FuncOp::getOperationName());
    addRepairFor("one-shot-bufferize", cleanup);
    cleanup.addPass(createQuickCanonicalizePass());
    cleanup.addPass(createCSEPass());
    cleanup.addPass(createQuickCanonicalizePass());
    for (func::FuncOp function : functions)
      if (failed(runPipeline(cleanup, function)))
        return signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createBufferizePass() { return std::make_unique<BufferizePass>(); }

} // namespace rt
