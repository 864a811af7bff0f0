#include "compiler/graph/rewrites.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/settings.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {

/// Keeps the search between two ops from making a large function quadratic.
constexpr int kMaxMoveDistance = 2000;

bool isDeviceCode(Operation *op) {
  return op->getParentOfType<gpu::LaunchOp>() || op->getParentOfType<gpu::GPUModuleOp>();
}

bool isScheduled(Operation *op) {
  return op->getParentOfType<LoopLikeOpInterface>() && Settings::of(op).scheduled;
}

bool isRewritable(Operation *op) {
  auto isDense = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() : !isa<ShapedType>(type);
  };
  return op->getNumResults() > 0 && llvm::all_of(op->getOperandTypes(), isDense) &&
         !isDeviceCode(op) && !isScheduled(op) && !op->getParentOfType<linalg::LinalgOp>();
}

SmallVector<GenericOp> rewritableOps(Operation *scope) {
  SmallVector<GenericOp> ops;
  scope->walk([&](GenericOp op) {
    if (isRewritable(op))
      ops.push_back(op);
  });
  return ops;
}

bool isCheck(Operation *op) { return isa<ir::CheckOp, cf::AssertOp>(op); }

bool isElementwise(GenericOp op) {
  return op.isAllParallelLoops() && llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isPermutation();
         });
}

bool isAccessed(GenericOp op, OpOperand &operand) {
  return op.isDpsInit(&operand) || op.payloadUsesValueFromOperand(&operand);
}

/// Upstream derives a linalg result's size from the loops, wrongly where the index is a constant.
static LogicalResult askDestinationForSize(tensor::DimOp size, PatternRewriter &rewriter) {
  auto op = size.getSource().getDefiningOp<DestinationStyleOpInterface>();
  if (!op)
    return failure();
  Value destination = op.getTiedOpOperand(cast<OpResult>(size.getSource()))->get();
  rewriter.modifyOpInPlace(size, [&] { size.getSourceMutable().set(destination); });
  return success();
}

void addCleanUpPatterns(RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns, context);
  tensor::ExpandShapeOp::getCanonicalizationPatterns(patterns, context);
  tensor::EmptyOp::getCanonicalizationPatterns(patterns, context);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  patterns.add(askDestinationForSize, /*benefit=*/2);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
}

void applyPatterns(Operation *scope, RewritePatternSet patterns) {
  GreedyRewriteConfig config;
  config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled).setUseTopDownTraversal();
  // Stopping short of a fixed point only leaves some speed unused.
  (void)applyPatternsGreedily(scope, std::move(patterns), config);
}

void eraseDeadOps(Operation *scope) {
  scope->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

bool isQuietBetween(Operation *earlier, Operation *later) {
  int distance = 0;
  for (Operation *op = earlier->getNextNode(); op != later; op = op->getNextNode()) {
    if (!op || ++distance > kMaxMoveDistance)
      return false;
    auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
    if (!(linalgOp && linalgOp.hasPureTensorSemantics()) && !isCheck(op) && !isMemoryEffectFree(op))
      return false;
  }
  return true;
}

} // namespace rt::graph
