// Computes an elementwise op inside its consumer, where that repeats no arithmetic. Transposes,
// broadcasts and fills become part of the consumer's indexing maps.
//
//   %t = linalg.generic ins(%w) { transpose }
//   %y = linalg.generic ins(%x, %t) { mul, add }    ==>    %y = linalg.generic ins(%x, %w) { mul,
//   add }

#include "compiler/device/target.h"
#include "compiler/graph/kernels.h"
#include "compiler/graph/narrow_factors.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

// Past these a loop runs out of registers, and fusing a long chain takes quadratic time.
constexpr unsigned kMaxOperands = 16;
constexpr size_t kMaxBodyOps = 128;

size_t bodySize(GenericOp op) { return op.getBody()->getOperations().size() - 1; }

/// Whether moving the body to a later place could change what it does.
bool touchesMemory(GenericOp op) {
  return llvm::any_of(op.getBody()->without_terminator(), [](Operation &nested) {
    return !isCheck(&nested) && !isMemoryEffectFree(&nested);
  });
}

bool isWorthFusing(OpOperand &operand) {
  auto consumer = cast<GenericOp>(operand.getOwner());
  auto producer = operand.get().getDefiningOp<GenericOp>();
  if (!producer || producer.getNumResults() != 1 || !isRewritable(producer) ||
      !isElementwise(producer) || producer->getBlock() != consumer->getBlock() ||
      producer.payloadUsesValueFromOperand(producer.getDpsInitOperand(0)) ||
      touchesMemory(producer) || !isQuietBetween(producer, consumer))
    return false;
  if (bodySize(producer) == 0)
    return true;
  return producer->hasOneUse() && consumer.getMatchingIndexingMap(&operand).isPermutation() &&
         producer->getNumOperands() + consumer->getNumOperands() <= kMaxOperands &&
         bodySize(producer) + bodySize(consumer) <= kMaxBodyOps;
}

/// Reads a transpose's source in its place. Upstream's fusion would keep the transposed copy as a
/// result wherever it mistakes the producer's loops for the consumer's, as in some convolutions.
bool absorbTranspose(RewriterBase &rewriter, OpOperand &operand) {
  auto consumer = cast<GenericOp>(operand.getOwner());
  auto producer = operand.get().getDefiningOp<GenericOp>();
  if (producer.getNumDpsInputs() != 1 || bodySize(producer) != 0 ||
      producer.getBody()->getTerminator()->getOperand(0) != producer.getBody()->getArgument(0) ||
      !isa<RankedTensorType>(producer.getInputs()[0].getType()) ||
      !llvm::all_of(producer.getIndexingMapsArray(), std::mem_fn(&AffineMap::isPermutation)))
    return false;
  SmallVector<AffineMap> maps = consumer.getIndexingMapsArray();
  const SmallVector<AffineMap> moves = producer.getIndexingMapsArray();
  AffineMap &map = maps[operand.getOperandNumber()];
  map = moves[0].compose(inversePermutation(moves[1])).compose(map);
  operand.set(producer.getInputs()[0]);
  consumer.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  if (producer->use_empty())
    rewriter.eraseOp(producer);
  return true;
}

/// Returns the op that took the consumer's place, or null.
GenericOp fuse(RewriterBase &rewriter, OpOperand &operand) {
  if (!isWorthFusing(operand) || !linalg::areElementwiseOpsFusable(&operand))
    return {};
  Operation *consumer = operand.getOwner();
  Value original = operand.get();
  // With a producer of its own, the fused op gains no result for the sake of other users.
  rewriter.setInsertionPoint(consumer);
  Operation *producer = rewriter.clone(*original.getDefiningOp());
  operand.set(producer->getResult(0));
  FailureOr<linalg::ElementwiseOpFusionResult> result =
      linalg::fuseElementwiseOps(rewriter, &operand);
  if (succeeded(result) && result->fusedOp->getNumResults() == consumer->getNumResults()) {
    rewriter.replaceOp(consumer, result->fusedOp);
    rewriter.eraseOp(producer);
    if (original.use_empty())
      rewriter.eraseOp(original.getDefiningOp());
    return cast<GenericOp>(result->fusedOp);
  }
  if (succeeded(result))
    rewriter.eraseOp(result->fusedOp);
  operand.set(original);
  rewriter.eraseOp(producer);
  return absorbTranspose(rewriter, operand) ? cast<GenericOp>(consumer) : GenericOp();
}

GenericOp withoutRepeatedOperands(RewriterBase &rewriter, GenericOp op) {
  rewriter.setInsertionPoint(op);
  return linalg::deduplicateOperandsAndRemoveDeadResults(rewriter, op, /*removeOutputs=*/false)
      .value_or(op);
}

void fuseProducersInto(RewriterBase &rewriter, GenericOp op) {
  op = withoutRepeatedOperands(rewriter, op);
  for (int64_t input = 0; input < op.getNumDpsInputs();) {
    if (GenericOp fused = fuse(rewriter, *op.getDpsInputOperand(input))) {
      op = withoutRepeatedOperands(rewriter, fused);
      input = 0;
    } else {
      ++input;
    }
  }
}

/// Whether a collapse_shape is all that keeps an elementwise op from the op that feeds it.
bool separatesFusableOps(OpOperand *operand) {
  auto reshape = operand->get().getDefiningOp<tensor::CollapseShapeOp>();
  auto consumer = dyn_cast<GenericOp>(operand->getOwner());
  if (!reshape || !consumer || !isRewritable(consumer) || !isElementwise(consumer) ||
      !consumer.isDpsInput(operand) || consumer.hasDynamicShape() || consumer.hasIndexSemantics())
    return false;
  ArrayRef<int64_t> shape = reshape.getSrcType().getShape();
  return reshape->hasOneUse() && reshape.getSrc().hasOneUse() &&
         reshape.getSrc().getDefiningOp<GenericOp>() &&
         llvm::all_of(shape, [](int64_t size) { return size > 1; }) &&
         consumer.getDpsInits()[0].getDefiningOp<tensor::EmptyOp>() &&
         consumer.getMatchingIndexingMap(operand).isPermutation();
}

/// The op whose result `operand` expands, if it could be expanded itself. In a branch that is not
/// taken, the new sizes may be anything.
GenericOp expandedProducer(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<GenericOp>();
  return isa<tensor::ExpandShapeOp>(operand->getOwner()) && producer && isRewritable(producer) &&
                 producer->getBlock() == operand->getOwner()->getBlock()
             ? producer
             : nullptr;
}

/// Whether an expand_shape only gives back dimensions that were merged for a product's sake, as
/// front ends do to reach `batch_matmul`. The product may as well keep them apart, and join its
/// neighbours.
bool undoesMergingForProduct(OpOperand *operand) {
  GenericOp product = expandedProducer(operand);
  if (!product || !reusesInputs(product) || !product->hasOneUse() || product.hasIndexSemantics() ||
      llvm::is_contained(cast<ShapedType>(operand->getOwner()->getResultTypes()[0]).getShape(), 1))
    return false;
  return llvm::any_of(product.getDpsInputs(),
                      [](Value input) { return input.getDefiningOp<tensor::CollapseShapeOp>(); });
}

/// Whether an expand_shape keeps a product from the fill that starts it.
bool separatesStart(OpOperand *operand) {
  GenericOp fill = expandedProducer(operand);
  return fill && isElementwise(fill) && bodySize(fill) == 0 && !fill->hasAttr(kBordersAttr) &&
         fill.getDpsInits()[0].getDefiningOp<tensor::EmptyOp>() &&
         llvm::none_of(fill.getInputs().getTypes(), llvm::IsaPred<ShapedType>);
}

struct FuseElementwisePass : PassWrapper<FuseElementwisePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FuseElementwisePass)
  StringRef getArgument() const override { return "rt-fuse-elementwise"; }

  void runOnOperation() override {
    if (device::targetOf(getOperation()))
      llvm::for_each(rewritableOps(getOperation()), narrowFactors);

    RewritePatternSet patterns(&getContext());
    linalg::populateFoldReshapeOpsByExpansionPatterns(patterns, [](OpOperand *operand) {
      return separatesFusableOps(operand) || undoesMergingForProduct(operand) ||
             separatesStart(operand);
    });
    addCleanUpPatterns(patterns);
    applyPatterns(getOperation(), std::move(patterns));

    IRRewriter rewriter(&getContext());
    for (GenericOp op : rewritableOps(getOperation()))
      fuseProducersInto(rewriter, op);
  }
};

} // namespace

std::unique_ptr<Pass> createFuseElementwisePass() {
  return std::make_unique<FuseElementwisePass>();
}

} // namespace rt::graph
