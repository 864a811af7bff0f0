// Reduces vector ops to those that convert straight to llvm. Upstream's patterns do most of it;
// ours cover what those get wrong or leave out.
//
//   vector.transfer_read %m[%i] : memref<8xi1>, vector<8xi1>
//     ==>  %bytes = vector.load <%m as memref<8xi8>>[%i]; arith.trunci %bytes

#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"
#include "compiler/settings.h"

#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"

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

DenseElementsAttr neutralVector(CombiningKind kind, VectorType type) {
  if (auto real = dyn_cast<FloatType>(type.getElementType()))
    return DenseElementsAttr::get(type, neutralFloat(kind, real.getFloatSemantics()));
  const unsigned width = type.getElementType().isIndex() ? IndexType::kInternalStorageBitWidth
                                                         : type.getElementTypeBitWidth();
  return DenseElementsAttr::get(type, neutralInteger(kind, width));
}

/// Upstream fills the lanes that a masked maximumf or minimumf leaves out with a value that can
/// win.
template <typename ReductionOp>
LogicalResult unmaskReduction(ReductionOp reduction, PatternRewriter &rewriter) {
  auto mask = dyn_cast<vector::MaskOp>(reduction->getParentOp());
  if (!mask)
    return failure();
  rewriter.setInsertionPoint(mask);
  const Location loc = reduction.getLoc();
  Value neutral = arith::ConstantOp::create(
      rewriter, loc, neutralVector(reduction.getKind(), reduction.getSourceVectorType()));
  Value lanes =
      arith::SelectOp::create(rewriter, loc, mask.getMask(), reduction->getOperand(0), neutral);
  Operation *plain = rewriter.clone(*reduction);
  plain->setOperand(0, lanes);
  rewriter.replaceOp(mask, plain);
  return success();
}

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

/// An integer narrower than a byte takes a byte in a memref but only its bits in a vector, and
/// upstream moves the vector's bits as they are.
template <typename AccessOp>
LogicalResult accessAsBytes(AccessOp access, PatternRewriter &rewriter) {
  auto buffer = dyn_cast<MemRefType>(access.getBase().getType());
  if (!buffer || !buffer.getElementType().isSignlessInteger() ||
      buffer.getElementTypeBitWidth() >= 8)
    return failure();
  ImplicitLocOpBuilder builder(access.getLoc(), rewriter);
  VectorType narrow = access.getVectorType();
  const VectorType wide = narrow.clone(builder.getI8Type());
  SmallVector<Value> operands;
  for (OpOperand &operand : access->getOpOperands()) {
    Value value = operand.get();
    bool isData = value.getType() == narrow;
    if constexpr (requires { access.getMaskMutable(); })
      isData &= &operand != &access.getMaskMutable();
    if (isData)
      value = arith::ExtUIOp::create(builder, wide, value);
    else if (value.getType() == buffer)
      value = UnrealizedConversionCastOp::create(builder, Type(buffer.clone(builder.getI8Type())),
                                                 value)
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

constexpr unsigned kBeforeUpstream = 10;

void addUnmasking(RewritePatternSet &patterns) {
  patterns.add(unmaskReduction<vector::ReductionOp>, kBeforeUpstream);
  patterns.add(unmaskReduction<vector::MultiDimReductionOp>, kBeforeUpstream);
  vector::populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
}

void lowerStructuredOps(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  addUnmasking(patterns);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerParallel);
  vector::populateVectorScanLoweringPatterns(patterns);
  vector::populateVectorTransferPermutationMapLoweringPatterns(patterns);
  // Outer products are fused multiply-adds; dot products round as the scalar ops would.
  const Settings settings = Settings::of(module);
  if (settings.strictFp || settings.reference)
    vector::populateVectorContractLoweringPatterns(patterns, vector::VectorContractLowering::Dot,
                                                   2);
  vector::populateVectorContractLoweringPatterns(patterns,
                                                 vector::VectorContractLowering::OuterProduct);
  rewriteOps(module, std::move(patterns));
}

void lowerTransfers(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateVectorToSCFConversionPatterns(patterns, VectorTransferToSCFOptions().enableFullUnroll());
  vector::populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  rewriteOps(module, std::move(patterns));
}

template <typename... AccessOps>
void addByteAccesses(RewritePatternSet &patterns) {
  (patterns.add(accessAsBytes<AccessOps>), ...);
}

template <typename... AccessOps>
void addRowAccesses(RewritePatternSet &patterns) {
  (patterns.add(accessByRows<AccessOps>), ...);
}

void lowerToOneDimension(ModuleOp module) {
  using namespace vector;
  RewritePatternSet patterns(module.getContext());
  patterns.add(materializeMask, kBeforeUpstream);
  addByteAccesses<LoadOp, StoreOp, MaskedLoadOp, MaskedStoreOp, GatherOp, ScatterOp, ExpandLoadOp,
                  CompressStoreOp>(patterns);
  addRowAccesses<LoadOp, StoreOp, MaskedLoadOp, MaskedStoreOp, ScatterOp>(patterns);
  populateVectorBitCastLoweringPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorFromElementsUnrollPatterns(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorInterleaveLoweringPatterns(patterns);
  populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/false);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorToElementsUnrollPatterns(patterns);
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorTransposeLoweringPatterns(patterns, VectorTransposeLowering::EltWise);
  rewriteOps(module, std::move(patterns));
}

} // namespace

LogicalResult lowerVectors(ModuleOp module) {
  const auto isVectorOp = [](Operation *op) {
    return isa_and_present<vector::VectorDialect>(op->getDialect()) ? WalkResult::interrupt()
                                                                    : WalkResult::advance();
  };
  if (!module.walk(isVectorOp).wasInterrupted())
    return success();
  lowerStructuredOps(module);
  lowerTransfers(module);
  lowerToOneDimension(module);
  return success();
}

} // namespace rt::lower
