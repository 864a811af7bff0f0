// Upstream's vectorizer ignores a pad's low padding and an insertion's strides, and takes any sum
// with a loop's index in it for a contiguous load. The first two stay as they are, and the last
// becomes a gather.
//
//   tensor.extract %t[%i + %x]   =>   tensor.extract %t[%i - (0 - %x)]
#include "compiler/checks/mend_vectorization.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// On a cast that stands in for a tensor.insert_slice: the properties of that op.
constexpr StringLiteral kHiddenInsertionAttr = "rt.hidden_insertion";

/// Upstream writes a whole vector along the last dimensions, and fills its spare lanes with zero,
/// or with the value that the destination was filled with.
bool isInsertedWrongly(tensor::InsertSliceOp op, bool mayHaveSpareLanes) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  return !op.hasUnitStride() || dropped.find_last() >= static_cast<int>(dropped.count()) ||
         (mayHaveSpareLanes && !op.getDest().getDefiningOp<linalg::FillOp>());
}

bool isVectorizedWrongly(Operation *op, transform::VectorizeOp transform) {
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return !pad.hasZeroLowPad();
  auto insertion = dyn_cast<tensor::InsertSliceOp>(op);
  ArrayRef<int64_t> lanes = transform.getStaticVectorSizes();
  return insertion &&
         isInsertedWrongly(insertion,
                           !lanes.empty() && lanes != insertion.getSourceType().getShape());
}

/// How an index in the body of a linalg op changes from one lane to the next.
enum class LaneStep : uint8_t { None, One, Other };

LaneStep laneStepOf(Value index, linalg::LinalgOp op, DenseMap<Value, LaneStep> &known) {
  if (!op->isAncestor(index.getParentRegion()->getParentOp()))
    return LaneStep::None;
  if (auto found = known.find(index); found != known.end())
    return found->second;
  Operation *source = index.getDefiningOp();
  if (!source || source->getNumRegions() > 0)
    return LaneStep::Other;
  if (auto loop = dyn_cast<linalg::IndexOp>(source))
    return op.getStaticLoopRanges()[loop.getDim()] == 1 ? LaneStep::None : LaneStep::One;
  LaneStep total = LaneStep::None;
  for (Value operand : source->getOperands())
    if (LaneStep step = laneStepOf(operand, op, known); step != LaneStep::None)
      total = total == LaneStep::None && isa<arith::AddIOp>(source) ? step : LaneStep::Other;
  return known[index] = total;
}

void forceGathers(linalg::LinalgOp op) {
  Block *body = op.getBlock();
  if (body->getOps<tensor::ExtractOp>().empty())
    return;
  IRRewriter rewriter(op.getContext());
  // The vectorizer would turn these into sums too.
  for (auto apply : llvm::to_vector(body->getOps<affine::AffineApplyOp>())) {
    rewriter.setInsertionPoint(apply);
    if (auto expanded = affine::expandAffineMap(rewriter, apply.getLoc(), apply.getAffineMap(),
                                                apply.getMapOperands()))
      apply->replaceAllUsesWith(*expanded);
  }
  DenseMap<Value, LaneStep> known;
  for (auto sum : llvm::to_vector(body->getOps<arith::AddIOp>())) {
    if (!sum.getType().isIndex() || laneStepOf(sum, op, known) != LaneStep::Other)
      continue;
    ImplicitLocOpBuilder builder(sum.getLoc(), sum);
    Value negated =
        arith::SubIOp::create(builder, arith::ConstantIndexOp::create(builder, 0), sum.getRhs());
    sum.replaceAllUsesWith(arith::SubIOp::create(builder, sum.getLhs(), negated).getResult());
  }
}

class TargetRemover : public transform::TransformState::Extension {
public:
  explicit TargetRemover(transform::TransformState &state) : Extension(state) {}

  void remove(Operation *op) { (void)replacePayloadOp(op, nullptr); }
};

void hideInsertion(tensor::InsertSliceOp op, TargetRemover &remover) {
  OpBuilder builder(op);
  auto standIn =
      UnrealizedConversionCastOp::create(builder, op.getLoc(), op.getType(), op->getOperands());
  standIn->setAttr(kHiddenInsertionAttr, op->getPropertiesAsAttribute());
  op->replaceAllUsesWith(standIn);
  remover.remove(op);
  op.erase();
}

void restoreInsertion(UnrealizedConversionCastOp standIn) {
  auto properties = standIn->getAttrOfType<DictionaryAttr>(kHiddenInsertionAttr);
  if (!properties)
    return;
  IRRewriter(standIn).replaceOpWithNewOp<tensor::InsertSliceOp>(
      standIn, standIn.getResultTypes(), standIn.getOperands(), properties.getValue());
}

} // namespace

void prepareVectorization(Operation *transform, transform::TransformState &state) {
  auto single = dyn_cast<transform::VectorizeOp>(transform);
  if (!single && !isa<transform::VectorizeChildrenAndApplyPatternsOp>(transform))
    return;
  TargetRemover remover(state);
  for (Operation *target : llvm::to_vector(state.getPayloadOps(transform->getOperand(0)))) {
    target->walk(forceGathers);
    if (!single) {
      target->walk([&](tensor::InsertSliceOp insertion) {
        if (insertion != target && isInsertedWrongly(insertion, /*mayHaveSpareLanes=*/false))
          hideInsertion(insertion, remover);
      });
    } else if (isVectorizedWrongly(target, single)) {
      emitWarning(target->getLoc())
          << target->getName() << " is not vectorized: MLIR would get this one wrong";
      remover.remove(target);
    }
  }
}

void finishVectorization(Operation *transform, Operation *payload) {
  if (isa<transform::VectorizeChildrenAndApplyPatternsOp>(transform))
    payload->walk(restoreInsertion);
}

} // namespace rt::checks
