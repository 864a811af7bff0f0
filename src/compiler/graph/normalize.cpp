// Brings the tensor program to one form: generic ops only, no unit dimensions, no tensor.pad, and
// no destination that ties an op to an earlier one for nothing.
//
//   %a = linalg.exp ins(%x) outs(%e)            %a = linalg.generic ins(%x) outs(%e)
//   %b = linalg.abs ins(%a) outs(%a)     ==>    %b = linalg.generic ins(%a) outs(%e)

#include "compiler/graph/rewrites.h"
#include "compiler/import/empty_insertions.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

void splitPad(RewriterBase &rewriter, tensor::PadOp pad) {
  Value padding = pad.getConstantPaddingValue();
  ReifiedRankedShapedTypeDims shape;
  rewriter.setInsertionPoint(pad);
  if (!padding || pad.getNofold() || failed(reifyResultShapes(rewriter, pad, shape)))
    return;
  Location loc = pad.getLoc();
  if (pad.getRegion().isAncestor(padding.getParentRegion()))
    padding = rewriter.clone(*padding.getDefiningOp())->getResult(0);
  Value padded = tensor::EmptyOp::create(rewriter, loc, shape[0], padding.getType());
  auto fill = cast<linalg::LinalgOp>(*linalg::FillOp::create(rewriter, loc, padding, padded));
  padded = linalg::generalizeNamedOp(rewriter, fill)->getResult(0);
  SmallVector<int64_t> borders;
  for (auto [low, high] : llvm::zip_equal(pad.getMixedLowPad(), pad.getMixedHighPad()))
    borders.append({getConstantIntValue(low).value_or(-1), getConstantIntValue(high).value_or(-1)});
  if (llvm::all_of(borders, [](int64_t width) { return width >= 0; }))
    padded.getDefiningOp()->setAttr(kBordersAttr, rewriter.getDenseI64ArrayAttr(borders));
  SmallVector<OpFoldResult> steps(shape[0].size(), rewriter.getIndexAttr(1));
  padded =
      tensor::InsertSliceOp::create(rewriter, loc, pad.getSource(), padded, pad.getMixedLowPad(),
                                    tensor::getMixedSizes(rewriter, loc, pad.getSource()), steps);
  rewriter.replaceOp(pad, rewriter.createOrFold<tensor::CastOp>(loc, pad.getType(), padded));
  dropEmptyInsertions(padded);
}

/// Points a destination that is wholly overwritten at the tensor that its chain of ops started
/// from.
void detachDestinations(GenericOp op) {
  if (!isElementwise(op))
    return;
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!op.payloadUsesValueFromOperand(&init))
      while (auto earlier = init.get().getDefiningOp<GenericOp>())
        init.set(earlier.getTiedOpOperand(cast<OpResult>(init.get()))->get());
}

/// An op that only updates a slice or an argument keeps its shape, and so stays in place.
bool writesTemporaries(GenericOp op) {
  auto isTemporary = [](Value init) {
    while (Operation *source = init.getDefiningOp()) {
      if (auto earlier = dyn_cast<GenericOp>(source))
        init = earlier.getTiedOpOperand(cast<OpResult>(init))->get();
      else if (isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(source))
        init = source->getOperand(0);
      else
        return isa<tensor::EmptyOp, arith::ConstantOp>(source);
    }
    return false;
  };
  return llvm::all_of(op.getDpsInits(), isTemporary);
}

/// Upstream turns the window `i + k` into a plain `k` if `i` has one iteration, which then claims
/// that the input is no longer than `k` goes. So loops in a sum are kept.
SmallVector<unsigned> droppableLoops(GenericOp op) {
  auto loops = llvm::to_vector(llvm::seq(op.getNumLoops()));
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr index : map.getResults())
      if (isa<AffineBinaryOpExpr>(index))
        llvm::erase_if(loops, [&](unsigned loop) { return index.isFunctionOfDim(loop); });
  return loops;
}

SmallVector<unsigned> droppableDimensions(Operation *op) {
  if (!isRewritable(op))
    return {};
  if (auto generic = dyn_cast<GenericOp>(op); generic && writesTemporaries(generic))
    return droppableLoops(generic);
  // Upstream reshapes a dynamic pad with sizes of the wrong dimensions.
  if (auto pad = dyn_cast<tensor::PadOp>(op);
      pad && pad.getType().hasStaticShape() && pad.getSourceType().hasStaticShape())
    return llvm::to_vector(llvm::seq<unsigned>(pad.getType().getRank()));
  return {};
}

struct NormalizePass : PassWrapper<NormalizePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NormalizePass)
  StringRef getArgument() const override { return "rt-normalize"; }

  void generalize(RewriterBase &rewriter) {
    getOperation().walk([&](linalg::LinalgOp op) {
      if (isa<GenericOp>(op) || !isRewritable(op))
        return;
      rewriter.setInsertionPoint(op);
      (void)linalg::generalizeNamedOp(rewriter, op);
    });
  }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    generalize(rewriter);
    for (GenericOp op : rewritableOps(getOperation()))
      detachDestinations(op);
    llvm::for_each(rewritableOps(getOperation()), splitSpreadWindows);
    generalize(rewriter);

    RewritePatternSet patterns(&getContext());
    linalg::ControlDropUnitDims control;
    control.controlFn = droppableDimensions;
    linalg::populateFoldUnitExtentDimsPatterns(patterns, control);
    addCleanUpPatterns(patterns);
    applyPatterns(getOperation(), std::move(patterns));

    getOperation().walk([&](tensor::PadOp pad) {
      if (isRewritable(pad))
        splitPad(rewriter, pad);
    });
  }
};

} // namespace

std::unique_ptr<Pass> createNormalizePass() { return std::make_unique<NormalizePass>(); }

} // namespace rt::graph
