// Leaves `memref.alloc`, `alloca` and `dealloc` as the only ways to get and free a buffer.
//
//   %b = bufferization.clone %a   =>   %b = memref.alloc(); memref.copy %a, %b
#include "compiler/memory/passes.h"

#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt {
namespace {

struct NormalizeBuffersPass : PassWrapper<NormalizeBuffersPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NormalizeBuffersPass)
  StringRef getArgument() const override { return "rt-normalize-buffers"; }

  void runOnOperation() override {
    bool reallocs = false, bufferizationOps = false;
    getOperation().walk([&](Operation *op) {
      reallocs |= isa<memref::ReallocOp>(op);
      bufferizationOps |= isa<bufferization::CloneOp, bufferization::DeallocOp>(op);
    });
    OpPassManager passes(ModuleOp::getOperationName());
    if (reallocs)
      passes.addPass(memref::createExpandReallocPass());
    if (bufferizationOps)
      passes.addPass(createConvertBufferizationToMemRefPass());
    if (!passes.empty() && failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createNormalizeBuffersPass() {
  return std::make_unique<NormalizeBuffersPass>();
}

} // namespace rt
