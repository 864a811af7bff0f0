// Puts the ops that can share a kernel next to each other, and gives each a destination of its own,
// so that bufferization neither copies a start value nor reuses a buffer between them.
//
//   %z = fill                             %p = params
//   %a = conv outs(%z)                    %z = fill outs(empty)
//   %p = params                    ==>    %a = conv outs(%z)
//   %b = scale ins(%a, %p)                %b = scale ins(%a, %p) outs(empty)

#include "compiler/graph/attention.h"
#include "compiler/graph/overlap.h"
#include "compiler/graph/rewrites.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

bool canMoveTo(GenericOp op, Operation *place) {
  return op && isRewritable(op) && op->getBlock() == place->getBlock() && isMemoryEffectFree(op) &&
         isQuietBetween(op, place);
}

/// Moves the op that computes `operand` down to its only user.
void sinkProducer(OpOperand &operand) {
  auto producer = operand.get().getDefiningOp<GenericOp>();
  if (!canMoveTo(producer, operand.getOwner()) || !producer->hasOneUse())
    return;
  // An elementwise op brings along the reduction that it finishes.
  Operation *finished = producer->getPrevNode();
  producer->moveBefore(operand.getOwner());
  if (auto reduction = dyn_cast_if_present<GenericOp>(finished);
      canMoveTo(reduction, producer) && reduction->hasOneUse() &&
      *reduction->user_begin() == producer)
    reduction->moveBefore(producer);
}

void sinkProducersOf(Operation *op) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return sinkProducer(insert.getSourceMutable());
  auto consumer = dyn_cast<GenericOp>(op);
  if (!consumer || !isElementwise(consumer))
    return;
  for (OpOperand *input : consumer.getDpsInputOperands())
    if (consumer.getMatchingIndexingMap(input).isPermutation())
      sinkProducer(*input);
}

void giveOwnDestination(OpBuilder &builder, OpOperand &init) {
  Operation *user = init.getOwner();
  Operation *source = init.get().getDefiningOp();
  auto start = dyn_cast_if_present<GenericOp>(source);
  bool isCheapStart = canMoveTo(start, user) && isElementwise(start) &&
                      start.getNumResults() == 1 &&
                      start.getDpsInits()[0].getDefiningOp<tensor::EmptyOp>() &&
                      (start.getBody()->without_terminator().empty() || start->hasOneUse());
  if (!isCheapStart && !isa_and_nonnull<tensor::EmptyOp>(source))
    return;
  builder.setInsertionPoint(user);
  Operation *copy = builder.clone(*source);
  init.set(copy->getResult(0));
  if (isCheapStart)
    giveOwnDestination(builder, *cast<GenericOp>(copy).getDpsInitOperand(0));
}

struct OrderOpsPass : PassWrapper<OrderOpsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OrderOpsPass)
  StringRef getArgument() const override { return "rt-order-ops"; }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    addCleanUpPatterns(patterns);
    applyPatterns(getOperation(), std::move(patterns));

    SmallVector<Operation *> consumers;
    getOperation().walk([&](Operation *op) {
      if (isa<GenericOp, tensor::InsertSliceOp>(op) && isRewritable(op))
        consumers.push_back(op);
    });
    llvm::for_each(consumers, sinkProducersOf);
    llvm::for_each(rewritableOps(getOperation()), gatherAttention);

    OpBuilder builder(&getContext());
    for (GenericOp op : rewritableOps(getOperation()))
      for (OpOperand &init : op.getDpsInitsMutable())
        giveOwnDestination(builder, init);
    eraseDeadOps(getOperation());

    getOperation().walk([&](linalg::LinalgOp op) {
      if (op.hasPureTensorSemantics())
        op->setAttr(kApartAttr, builder.getUnitAttr());
    });
  }
};

} // namespace

std::unique_ptr<Pass> createOrderOpsPass() { return std::make_unique<OrderOpsPass>(); }

} // namespace rt::graph
