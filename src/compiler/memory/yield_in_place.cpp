// Makes loops yield the buffers that they were given, for a run of One-Shot Bufferize that cannot
// be told to accept new ones.
//
//   scf.for iter_args(%a, %b)        %copy = bufferization.alloc_tensor() copy(%b)
//     scf.yield %b, ...         =>   %next = materialize_in_destination %copy in %a
//                                    scf.yield %next, ...
#include "compiler/memory/passes.h"
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt {
namespace {

void yieldInPlace(scf::ForOp loop) {
  Operation *yield = loop.getBody()->getTerminator();
  OpBuilder builder(yield);
  SmallVector<OpOperand *> moved;
  for (auto [yielded, argument] :
       llvm::zip_equal(yield->getOpOperands(), loop.getRegionIterArgs())) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || !type.hasStaticShape() || type.getEncoding() ||
        startOfUpdates(yielded.get()) == argument)
      continue;
    yielded.set(copyTensor(builder, yielded.get()));
    moved.push_back(&yielded);
  }
  // Only now that all are copied may the arguments be overwritten.
  for (OpOperand *yielded : moved)
    yielded->set(bufferization::MaterializeInDestinationOp::create(
                     builder, yield->getLoc(), yielded->get(),
                     loop.getRegionIterArg(yielded->getOperandNumber()))
                     .getResult());
}

struct YieldInPlacePass : PassWrapper<YieldInPlacePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(YieldInPlacePass)
  StringRef getArgument() const override { return "rt-yield-in-place"; }

  void runOnOperation() override { getOperation().walk(yieldInPlace); }
};

} // namespace

std::unique_ptr<Pass> createYieldInPlacePass() { return std::make_unique<YieldInPlacePass>(); }

} // namespace rt
