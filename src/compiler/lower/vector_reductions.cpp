#include "compiler/lower/vector_patterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::lower {
namespace {

using vector::CombiningKind;

APFloat neutralFloat(CombiningKind kind, const llvm::fltSemantics &format) {
  switch (kind) {
  case CombiningKind::ADD:
    return APFloat::getZero(format, /*Negative=*/true);
  case CombiningKind::MUL:
    return APFloat::getOne(format);
  case CombiningKind::MINIMUMF:
  case CombiningKind::MAXIMUMF:
    return APFloat::getInf(format, /*Negative=*/kind == CombiningKind::MAXIMUMF);
  default:
    return APFloat::getQNaN(format);
  }
}

APInt neutralInteger(CombiningKind kind, unsigned width) {
  switch (kind) {
  case CombiningKind::MUL:
    return {width, 1};
  case CombiningKind::AND:
  case CombiningKind::MINUI:
    return APInt::getAllOnes(width);
  case CombiningKind::MINSI:
    return APInt::getSignedMaxValue(width);
  case CombiningKind::MAXSI:
    return APInt::getSignedMinValue(width);
  default:
    return APInt::getZero(width);
  }
}

Value withNeutralLanes(ImplicitLocOpBuilder &builder, CombiningKind kind, Value lanes, Value mask) {
  Value neutral =
      arith::ConstantOp::create(builder, neutralVector(kind, cast<VectorType>(lanes.getType())));
  return arith::SelectOp::create(builder, mask, lanes, neutral);
}

/// Upstream fills the lanes that a masked maximumf or minimumf leaves out with a value that can
/// win.
template <typename ReductionOp>
LogicalResult unmaskReduction(ReductionOp reduction, PatternRewriter &rewriter) {
  auto mask = dyn_cast<vector::MaskOp>(reduction->getParentOp());
  if (!mask)
    return failure();
  rewriter.setInsertionPoint(mask);
  ImplicitLocOpBuilder builder(reduction.getLoc(), rewriter);
  Value lanes =
      withNeutralLanes(builder, reduction.getKind(), reduction->getOperand(0), mask.getMask());
  Operation *plain = rewriter.clone(*reduction);
  plain->setOperand(0, lanes);
  rewriter.replaceOp(mask, plain);
  return success();
}

/// Upstream lowers only contractions whose operands have the accumulator's type. Integers are
/// signed.
LogicalResult widenOperands(vector::ContractionOp contract, PatternRewriter &rewriter) {
  Type wide = getElementTypeOrSelf(contract.getAccType());
  if (contract.getLhsType().getElementType() == wide &&
      contract.getRhsType().getElementType() == wide)
    return failure();
  if (contract.isMasked())
    rewriter.setInsertionPoint(contract.getMaskingOp());
  for (OpOperand *operand : {&contract.getLhsMutable(), &contract.getRhsMutable()}) {
    Type type = cast<VectorType>(operand->get().getType()).clone(wide);
    if (type == operand->get().getType())
      continue;
    Type narrow = getElementTypeOrSelf(operand->get());
    StringRef name = isa<FloatType>(narrow) ? arith::ExtFOp::getOperationName()
                     : isa<FloatType>(wide) ? arith::SIToFPOp::getOperationName()
                                            : arith::ExtSIOp::getOperationName();
    Operation *widened =
        rewriter.create(contract.getLoc(), rewriter.getStringAttr(name), operand->get(), type);
    rewriter.modifyOpInPlace(contract, [&] { operand->set(widened->getResult(0)); });
  }
  return success();
}

/// `value`, which `map` indexes, with its dimensions in the order `wanted` and repeated along the
/// new.
Value arrange(ImplicitLocOpBuilder &builder, Value value, AffineMap map, ArrayRef<int64_t> wanted,
              ArrayRef<int64_t> bounds) {
  SmallVector<int64_t> held;
  for (const int64_t dimension : wanted)
    if (!map.isFunctionOfDim(dimension))
      held.push_back(dimension);
  for (unsigned position = 0; position < map.getNumResults(); ++position)
    held.push_back(map.getDimPosition(position));
  const auto shape =
      llvm::map_to_vector(held, [&](int64_t dimension) { return bounds[dimension]; });
  const auto order = llvm::map_to_vector(wanted, [&](int64_t dimension) -> int64_t {
    return llvm::find(held, dimension) - held.begin();
  });
  value = builder.createOrFold<vector::BroadcastOp>(
      VectorType::get(shape, getElementTypeOrSelf(value)), value);
  return builder.createOrFold<vector::TransposeOp>(value, order);
}

/// Upstream lowers only sums, but for matrix products. This forms all products, and reduces them.
LogicalResult reduceProducts(vector::ContractionOp contract, PatternRewriter &rewriter) {
  if (contract.getKind() == CombiningKind::ADD)
    return failure();
  Operation *root = contract.isMasked() ? contract.getMaskingOp().getOperation() : contract;
  ImplicitLocOpBuilder builder(contract.getLoc(), rewriter);
  builder.setInsertionPoint(root);
  const SmallVector<AffineMap> maps = contract.getIndexingMapsArray();
  SmallVector<int64_t> bounds;
  contract.getIterationBounds(bounds);

  SmallVector<int64_t> order;
  for (unsigned position = 0; position < maps[2].getNumResults(); ++position)
    order.push_back(maps[2].getDimPosition(position));
  SmallVector<bool> reduced(order.size(), false);
  for (int64_t dimension = 0; dimension < std::ssize(bounds); ++dimension)
    if (!maps[2].isFunctionOfDim(dimension))
      order.push_back(dimension);
  reduced.resize(order.size(), true);

  Value left = arrange(builder, contract.getLhs(), maps[0], order, bounds);
  Value right = arrange(builder, contract.getRhs(), maps[1], order, bounds);
  Value products = isa<FloatType>(getElementTypeOrSelf(left))
                       ? builder.createOrFold<arith::MulFOp>(left, right)
                       : builder.createOrFold<arith::MulIOp>(left, right);
  if (contract.isMasked()) {
    Value mask =
        builder.createOrFold<vector::TransposeOp>(contract.getMaskingOp().getMask(), order);
    products = withNeutralLanes(builder, contract.getKind(), products, mask);
  }
  rewriter.replaceOp(root, vector::MultiDimReductionOp::create(builder, products, contract.getAcc(),
                                                               reduced, contract.getKind()));
  return success();
}

} // namespace

DenseElementsAttr neutralVector(CombiningKind kind, VectorType type) {
  if (auto real = dyn_cast<FloatType>(type.getElementType()))
    return DenseElementsAttr::get(type, neutralFloat(kind, real.getFloatSemantics()));
  const unsigned width = type.getElementType().isIndex() ? IndexType::kInternalStorageBitWidth
                                                         : type.getElementTypeBitWidth();
  return DenseElementsAttr::get(type, neutralInteger(kind, width));
}

void addReductionPatterns(RewritePatternSet &patterns) {
  patterns.add(unmaskReduction<vector::ReductionOp>, kBeforeUpstream);
  patterns.add(unmaskReduction<vector::MultiDimReductionOp>, kBeforeUpstream);
  patterns.add(widenOperands, kBeforeUpstream + 1);
  patterns.add(reduceProducts, kBeforeUpstream);
}

} // namespace rt::lower
