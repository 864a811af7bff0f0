#include "compiler/lower/vector_patterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Compares 32-bit lanes, which upstream does only by assuming that the bound fits them.
LogicalResult materializeMask(vector::CreateMaskOp mask, PatternRewriter &rewriter) {
  const VectorType type = mask.getVectorType();
  if (type.getRank() != 1)
    return failure();
  ImplicitLocOpBuilder builder(mask.getLoc(), rewriter);
  const auto lanes = static_cast<int32_t>(type.getNumElements());
  Value bound = arith::MinSIOp::create(builder, mask.getOperand(0),
                                       arith::ConstantIndexOp::create(builder, lanes));
  bound = arith::MaxSIOp::create(builder, bound, arith::ConstantIndexOp::create(builder, 0));
  bound = arith::IndexCastOp::create(builder, builder.getI32Type(), bound);
  Value positions = arith::ConstantOp::create(
      builder, builder.getI32VectorAttr(llvm::to_vector(llvm::seq(lanes))));
  Value bounds = vector::BroadcastOp::create(builder, positions.getType(), bound);
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(mask, arith::CmpIPredicate::slt, positions, bounds);
  return success();
}

/// Only a position in the last dimension may be dynamic in llvm, where rows are an array's
/// elements.
template <typename PositionedOp>
bool hasDynamicRow(PositionedOp op, VectorType whole) {
  return llvm::is_contained(op.getStaticPosition().take_front(whole.getRank() - 1),
                            ShapedType::kDynamic);
}

Value isRow(ImplicitLocOpBuilder &builder, OpFoldResult position, int64_t row) {
  Value index = getValueOrCreateConstantIndexOp(builder, builder.getLoc(), position);
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, index,
                                             arith::ConstantIndexOp::create(builder, row));
}

Value selectRow(ImplicitLocOpBuilder &builder, Value whole, OpFoldResult position) {
  Value chosen = vector::ExtractOp::create(builder, whole, 0);
  for (int64_t row = 1; row < cast<VectorType>(whole.getType()).getDimSize(0); ++row) {
    Value candidate = vector::ExtractOp::create(builder, whole, row);
    chosen =
        builder.createOrFold<arith::SelectOp>(isRow(builder, position, row), candidate, chosen);
  }
  return chosen;
}

Value extractAt(ImplicitLocOpBuilder &builder, Value whole, ArrayRef<OpFoldResult> position) {
  if (position.empty())
    return whole;
  if (cast<VectorType>(whole.getType()).getRank() == 1)
    return vector::ExtractOp::create(builder, whole, position);
  return extractAt(builder, selectRow(builder, whole, position.front()), position.drop_front());
}

Value insertAt(ImplicitLocOpBuilder &builder, Value part, Value whole,
               ArrayRef<OpFoldResult> position) {
  if (position.empty())
    return part;
  auto type = cast<VectorType>(whole.getType());
  if (type.getRank() == 1)
    return vector::InsertOp::create(builder, part, whole, position);
  Value changed =
      insertAt(builder, part, selectRow(builder, whole, position.front()), position.drop_front());
  Value result = whole;
  for (int64_t row = 0; row < type.getDimSize(0); ++row) {
    Value old = vector::ExtractOp::create(builder, whole, row);
    Value kept =
        builder.createOrFold<arith::SelectOp>(isRow(builder, position.front(), row), changed, old);
    result = vector::InsertOp::create(builder, kept, result, row);
  }
  return result;
}

LogicalResult extractBySelecting(vector::ExtractOp extract, PatternRewriter &rewriter) {
  if (!hasDynamicRow(extract, extract.getSourceVectorType()))
    return failure();
  ImplicitLocOpBuilder builder(extract.getLoc(), rewriter);
  rewriter.replaceOp(extract, extractAt(builder, extract.getSource(), extract.getMixedPosition()));
  return success();
}

LogicalResult insertBySelecting(vector::InsertOp insert, PatternRewriter &rewriter) {
  if (!hasDynamicRow(insert, insert.getDestVectorType()))
    return failure();
  ImplicitLocOpBuilder builder(insert.getLoc(), rewriter);
  rewriter.replaceOp(insert, insertAt(builder, insert.getValueToStore(), insert.getDest(),
                                      insert.getMixedPosition()));
  return success();
}

} // namespace

void addLanePatterns(RewritePatternSet &patterns) {
  patterns.add(materializeMask, kBeforeUpstream);
  patterns.add(extractBySelecting);
  patterns.add(insertBySelecting);
}

} // namespace rt::lower
