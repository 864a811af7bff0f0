// Where upstream splits a loop of a linalg op, it leaves `linalg.index` as it was, and it pads with
// zeros whatever the op computes. The index becomes an input, and harmful padding an error.
//
//   linalg.generic ins(%a) { linalg.index 1 }   =>   linalg.generic ins(%a, %positions) { %arg }
#include "compiler/checks/mend_splitting.h"

#include "compiler/checks/check_builder.h"
#include "compiler/settings.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::checks {
namespace {

void passIndexAsInput(linalg::GenericOp op, linalg::IndexOp index) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto structured = cast<linalg::LinalgOp>(*op);
  SmallVector<Value> dynamicSize;
  SmallVector<int64_t> shape;
  dispatchIndexOpFoldResult(structured.createLoopRanges(builder, op.getLoc())[index.getDim()].size,
                            dynamicSize, shape);
  Value positions =
      tensor::GenerateOp::create(builder, RankedTensorType::get(shape, index.getType()),
                                 dynamicSize, [](OpBuilder &body, Location loc, ValueRange at) {
                                   tensor::YieldOp::create(body, loc, at.front());
                                 });
  unsigned position = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + position,
              AffineMap::get(op.getNumLoops(), 0, builder.getAffineDimExpr(index.getDim())));
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  op.getInputsMutable().append(positions);
  index.replaceAllUsesWith(op.getBody()->insertArgument(position, index.getType(), op.getLoc()));
  index.erase();
}

/// Whether `value`, in the body of `op`, is zero where the inputs are padded along `loop`.
bool isZeroInPadding(Value value, linalg::LinalgOp op, unsigned loop, int depth = 0) {
  constexpr int kMaxDepth = 8;
  if (auto element = dyn_cast<BlockArgument>(value)) {
    if (element.getOwner() != op.getBlock())
      return false;
    OpOperand *operand = op.getMatchingOpOperand(element);
    return op.isDpsInput(operand) && op.getMatchingIndexingMap(operand).isFunctionOfDim(loop);
  }
  Operation *source = value.getDefiningOp();
  auto isZero = [&](Value operand) { return isZeroInPadding(operand, op, loop, depth + 1); };
  if (depth == kMaxDepth)
    return false;
  if (isa<arith::MulFOp, arith::MulIOp, arith::AndIOp, complex::MulOp>(source))
    return llvm::any_of(source->getOperands(), isZero);
  return isa<CastOpInterface, arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp,
             arith::NegFOp, math::AbsFOp, math::AbsIOp>(source) &&
         llvm::all_of(source->getOperands(), isZero);
}

bool ignoresZeroPadding(linalg::LinalgOp op, unsigned loop) {
  return llvm::all_of(llvm::enumerate(op.getRegionOutputArgs()), [&](auto total) {
    SmallVector<Operation *> combiners;
    Value term = matchReduction(op.getRegionOutputArgs(), total.index(), combiners);
    return term && combiners.size() == 1 &&
           isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp, arith::OrIOp,
               arith::XOrIOp, arith::MaxUIOp, complex::AddOp>(combiners.front()) &&
           isZeroInPadding(term, op, loop);
  });
}

void forbidHarmfulPadding(linalg::LinalgOp op, ArrayRef<int64_t> packedSizes) {
  CheckBuilder checks(op.getContext());
  checks.guard(op);
  for (auto [loop, kind, size, packed] :
       llvm::zip(llvm::seq(op.getNumLoops()), op.getIteratorTypesArray(), checks.loopSizesOf(op),
                 packedSizes))
    if (packed > 1 && kind == utils::IteratorType::reduction && !ignoresZeroPadding(op, loop))
      checks.requireOfOp(equal(floorDiv(size, packed) * packed, size),
                         "dimension " + Twine(loop) +
                             " has size %d, which the schedule pads to a " + "multiple of " +
                             Twine(packed) + "; zeros would change this reduction",
                         size);
}

bool isZeroPadding(Attribute padding) {
  auto text = dyn_cast<StringAttr>(padding);
  double number = 1;
  return matchPattern(padding, m_Zero()) || matchPattern(padding, m_AnyZeroFloat()) ||
         (text && !text.getValue().getAsDouble(number) && number == 0);
}

/// How far `pad` extends a tile is not known before it is applied, so that gets only a warning.
void watchZeroPadding(transform::PadOp pad, linalg::LinalgOp op) {
  if (!llvm::all_of(pad.getPaddingValues(), isZeroPadding))
    return;
  auto loops = extractFromIntegerArrayAttr<int64_t>(pad.getPaddingDimensions());
  if (loops.empty())
    loops = llvm::to_vector(llvm::seq<int64_t>(op.getNumLoops()));
  SmallVector<int64_t> multiples(op.getNumLoops(), 0);
  for (auto [position, loop] : llvm::enumerate(loops)) {
    if (loop < 0 || loop >= op.getNumLoops() ||
        !linalg::isReductionIterator(op.getIteratorTypesArray()[loop]))
      continue;
    if (position < pad.getStaticPadToMultipleOf().size())
      multiples[loop] = pad.getStaticPadToMultipleOf()[position];
    if (multiples[loop] <= 1 && !ignoresZeroPadding(op, loop))
      emitWarning(pad.getLoc()) << "zeros in dimension " << loop
                                << " would change the reduction of " << op->getName()
                                << "; give it other padding_values";
  }
  if (Settings::of(op).checks)
    forbidHarmfulPadding(op, multiples);
}

} // namespace

void prepareSplitting(Operation *transform, const transform::TransformState &state) {
  if (auto pad = dyn_cast<transform::PadOp>(transform))
    for (Operation *target : state.getPayloadOps(pad.getTarget()))
      if (auto op = dyn_cast<linalg::LinalgOp>(target); op && op.hasPureTensorSemantics())
        watchZeroPadding(pad, op);
  if (!isa<transform::PackOp, transform::PackGreedilyOp, transform::SplitReductionOp,
           transform::TileReductionUsingForOp, transform::TileReductionUsingForallOp>(transform))
    return;
  for (Operation *target : state.getPayloadOps(transform->getOperand(0))) {
    auto op = dyn_cast<linalg::LinalgOp>(target);
    if (!op || !op.hasPureTensorSemantics())
      continue;
    if (auto generic = dyn_cast<linalg::GenericOp>(target))
      for (linalg::IndexOp index : llvm::to_vector(op.getBlock()->getOps<linalg::IndexOp>()))
        passIndexAsInput(generic, index);
    if (auto pack = dyn_cast<transform::PackOp>(transform); pack && Settings::of(op).checks)
      forbidHarmfulPadding(op, pack.getStaticPackedSizes());
  }
}

} // namespace rt::checks
