#include "compiler/lower/vector_patterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// LLVM aligns an integer to its size, as a power of two from one byte to sixteen.
unsigned storedWidth(unsigned width) {
  return llvm::alignTo(width, std::clamp(llvm::bit_ceil(width), 8U, 128U));
}

/// An integer such as i1 or i24 is padded in a memref but not in a vector, and upstream moves the
/// vector's bits as they are.
template <typename AccessOp>
LogicalResult accessAsBytes(AccessOp access, PatternRewriter &rewriter) {
  auto buffer = dyn_cast<MemRefType>(access.getBase().getType());
  if (!buffer || !buffer.getElementType().isSignlessInteger() ||
      buffer.getElementTypeBitWidth() == storedWidth(buffer.getElementTypeBitWidth()))
    return failure();
  ImplicitLocOpBuilder builder(access.getLoc(), rewriter);
  VectorType narrow = access.getVectorType();
  const Type stored = builder.getIntegerType(storedWidth(buffer.getElementTypeBitWidth()));
  const VectorType wide = narrow.clone(stored);
  SmallVector<Value> operands;
  for (OpOperand &operand : access->getOpOperands()) {
    Value value = operand.get();
    bool isData = value.getType() == narrow;
    if constexpr (requires { access.getMaskMutable(); })
      isData &= &operand != &access.getMaskMutable();
    if (isData)
      value = arith::ExtUIOp::create(builder, wide, value);
    else if (value.getType() == buffer)
      value = UnrealizedConversionCastOp::create(builder, Type(buffer.clone(stored)), value)
                  .getResult(0);
    operands.push_back(value);
  }
  Operation *bytes = builder.clone(*access);
  bytes->setOperands(operands);
  SmallVector<Value> results;
  for (Value result : bytes->getResults()) {
    result.setType(wide);
    results.push_back(arith::TruncIOp::create(builder, narrow, result));
  }
  rewriter.replaceOp(access, results);
  return success();
}

/// Only accesses of one dimension convert to llvm.
template <typename AccessOp>
LogicalResult accessByRows(AccessOp access, PatternRewriter &rewriter) {
  const VectorType type = access.getVectorType();
  auto buffer = dyn_cast<MemRefType>(access.getBase().getType());
  constexpr bool kIsScatter = std::is_same_v<AccessOp, vector::ScatterOp>;
  if (type.getRank() < 2 || !buffer || isa<VectorType>(buffer.getElementType()) ||
      (!kIsScatter && buffer.getRank() < type.getRank()))
    return failure();
  ImplicitLocOpBuilder builder(access.getLoc(), rewriter);
  SmallVector<Value> results;
  if (access->getNumResults() != 0)
    results.push_back(arith::ConstantOp::create(builder, builder.getZeroAttr(type)));
  for (int64_t row = 0; row < type.getDimSize(0); ++row) {
    SmallVector<Value> operands(access->getOperands());
    for (Value &operand : operands)
      if (isa<VectorType>(operand.getType()))
        operand = vector::ExtractOp::create(builder, operand, row);
    if constexpr (!kIsScatter) {
      Value &index =
          operands[access.getIndices().getBeginOperandIndex() + buffer.getRank() - type.getRank()];
      index = arith::AddIOp::create(builder, index, arith::ConstantIndexOp::create(builder, row));
    }
    auto part = cast<AccessOp>(builder.clone(*access));
    part->setOperands(operands);
    part.removeAlignmentAttr();
    for (auto [piece, whole] : llvm::zip(part->getResults(), results)) {
      piece.setType(VectorType(VectorType::Builder(type).dropDim(0)));
      whole = vector::InsertOp::create(builder, piece, whole, row);
    }
  }
  rewriter.replaceOp(access, results);
  return success();
}

/// Upstream takes the last stride to be 1. This makes it so, and moves it into the indices.
template <typename AccessOp>
LogicalResult scaleIndices(AccessOp access, PatternRewriter &rewriter) {
  auto buffer = dyn_cast<MemRefType>(access.getBase().getType());
  if (!buffer || !buffer.isStrided() || buffer.isLastDimUnitStride())
    return failure();
  ImplicitLocOpBuilder builder(access.getLoc(), rewriter);
  auto [strides, offset] = buffer.getStridesAndOffset();
  strides.back() = 1;
  Type dense = MemRefType::get(buffer.getShape(), buffer.getElementType(),
                               StridedLayoutAttr::get(builder.getContext(), offset, strides));
  Value base = UnrealizedConversionCastOp::create(builder, dense, access.getBase()).getResult(0);
  Value stride =
      memref::ExtractStridedMetadataOp::create(builder, access.getBase()).getStrides().back();
  Value start = arith::MulIOp::create(builder, access.getOffsets().back(), stride);
  Value indices = access.getIndices();
  if (Type wide = access.getIndexVectorType().clone(builder.getIndexType());
      wide != indices.getType())
    indices = arith::IndexCastOp::create(builder, wide, indices);
  indices = arith::MulIOp::create(builder, indices,
                                  vector::BroadcastOp::create(builder, indices.getType(), stride));
  rewriter.modifyOpInPlace(access, [&] {
    access.getBaseMutable().set(base);
    access.getOffsetsMutable()[buffer.getRank() - 1].set(start);
    access.getIndicesMutable().set(indices);
  });
  return success();
}

template <typename... AccessOps>
void addByteAccesses(RewritePatternSet &patterns) {
  (patterns.add(accessAsBytes<AccessOps>), ...);
}

template <typename... AccessOps>
void addRowAccesses(RewritePatternSet &patterns) {
  (patterns.add(accessByRows<AccessOps>), ...);
}

} // namespace

void addAccessPatterns(RewritePatternSet &patterns) {
  using namespace vector;
  addByteAccesses<LoadOp, StoreOp, MaskedLoadOp, MaskedStoreOp, GatherOp, ScatterOp, ExpandLoadOp,
                  CompressStoreOp>(patterns);
  addRowAccesses<LoadOp, StoreOp, MaskedLoadOp, MaskedStoreOp, ScatterOp>(patterns);
  patterns.add(scaleIndices<GatherOp>, kBeforeUpstream);
  patterns.add(scaleIndices<ScatterOp>, kBeforeUpstream);
}

} // namespace rt::lower
