// Integer contractions without zero points in their loops. Modulo 2^32, for K terms:
//
//   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * sum(a) + K * za * zb
#include "compiler/quant/contraction.h"

#include "compiler/graph/constant_data.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <array>

using namespace mlir;

namespace rt::qdq {
namespace {

Value widen(ImplicitLocOpBuilder &builder, Value integer, bool isUnsigned) {
  Type wide = builder.getI32Type();
  if (integer.getType() == wide)
    return integer;
  return isUnsigned ? builder.createOrFold<arith::ExtUIOp>(wide, integer)
                    : builder.createOrFold<arith::ExtSIOp>(wide, integer);
}

/// Adds row-major bytes into `sums`, where each of their dimensions has a stride, or 0.
void addBytes(const char *bytes, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
              bool isUnsigned, uint32_t *sums) {
  if (shape.size() > 1) {
    int64_t inner = ShapedType::getNumElements(shape.drop_front());
    for (int64_t i = 0; i < shape[0]; ++i)
      addBytes(bytes + i * inner, shape.drop_front(), strides.drop_front(), isUnsigned,
               sums + i * strides[0]);
    return;
  }
  int64_t count = shape[0], stride = strides[0];
  int bias = isUnsigned ? 0 : 128;
  for (int64_t i = 0; i < count; ++i)
    sums[i * stride] += (static_cast<uint8_t>(bytes[i]) ^ bias) - bias;
}

class SumBuilder {
public:
  SumBuilder(ImplicitLocOpBuilder &builder, const Contraction &contraction,
             const std::array<IntegerFactor, 2> &factors)
      : builder_(builder), contraction_(contraction), factors_(factors) {
    linalg::LinalgOp op = contraction.op;
    for (const Range &range : op.createLoopRanges(builder, builder.getLoc()))
      extents_.push_back(range.size);
    for (auto [extent, known] : llvm::zip_equal(extents_, op.getStaticLoopRanges()))
      if (ShapedType::isStatic(known))
        extent = builder.getIndexAttr(known);
  }

  Value build(Value start) {
    if ((factors_[0].zeroPoint || factors_[1].zeroPoint) && !hasCostlySum(0) && !hasCostlySum(1)) {
      start = compensated(start);
      factors_[0].zeroPoint = factors_[1].zeroPoint = std::nullopt;
    }
    SmallVector<Mapped> inputs{factors_[0].stored, factors_[1].stored};
    for (const IntegerFactor &factor : factors_)
      if (factor.zeroPoint)
        inputs.push_back(*factor.zeroPoint);
    auto addProduct = [&](ImplicitLocOpBuilder &body, ValueRange elements) -> Value {
      std::array<Value, 2> terms;
      size_t next = 2;
      for (auto [side, factor] : llvm::enumerate(factors_)) {
        terms[side] = widen(body, elements[side], factor.isUnsigned);
        if (factor.zeroPoint)
          terms[side] = arith::SubIOp::create(
              body, terms[side], widen(body, elements[next++], factor.zeroPointIsUnsigned));
      }
      return arith::AddIOp::create(body, elements.back(),
                                   arith::MulIOp::create(body, terms[0], terms[1]));
    };
    return buildGeneric(builder_, inputs, {start, contraction_.sums.map}, addProduct);
  }

private:
  /// The result's loops that a factor follows.
  AffineMap sumsMapOf(const IntegerFactor &factor) const {
    auto followed =
        llvm::filter_to_vector(contraction_.sums.map.getResults(), [&](AffineExpr loop) {
          return factor.stored.map.isFunctionOfDim(cast<AffineDimExpr>(loop).getPosition());
        });
    return AffineMap::get(extents_.size(), 0, followed, builder_.getContext());
  }

  /// Whether the factor is a constant whose elements are each read once in a sum.
  bool hasConstantSums(const IntegerFactor &factor) const {
    AffineMap map = factor.stored.map;
    return !factor.stored.isScalar() && map.getNumResults() > 0 && map.isProjectedPermutation() &&
           cast<ShapedType>(factor.stored.value.getType()).hasStaticShape() &&
           graph::rawDataOf(constantBehind(factor.stored.value)) &&
           llvm::all_of(llvm::seq(map.getNumDims()), [&](unsigned loop) {
             return !contraction_.reduces(loop) || map.isFunctionOfDim(loop);
           });
  }

  /// As in a depthwise convolution, where summing a factor is as much work as the products.
  bool hasCostlySum(unsigned side) const {
    const IntegerFactor &factor = factors_[side];
    return factors_[1 - side].zeroPoint && !hasConstantSums(factor) &&
           llvm::all_of(llvm::seq<unsigned>(extents_.size()), [&](unsigned loop) {
             return contraction_.reduces(loop) || factor.stored.map.isFunctionOfDim(loop) ||
                    isOneInteger(extents_[loop]);
           });
  }

  Value constantSums(const IntegerFactor &factor, AffineMap map) {
    ArrayRef<int64_t> shape = cast<ShapedType>(factor.stored.value.getType()).getShape();
    SmallVector<int64_t> sumsShape, dims;
    for (AffineExpr loop : map.getResults()) {
      dims.push_back(*factor.stored.map.getResultPosition(loop));
      sumsShape.push_back(shape[dims.back()]);
    }
    SmallVector<int64_t> strides(shape.size(), 0);
    for (auto [dim, stride] : llvm::zip_equal(dims, computeStrides(sumsShape)))
      strides[dim] = stride;
    SmallVector<uint32_t> sums(ShapedType::getNumElements(sumsShape), 0);
    addBytes(graph::rawDataOf(constantBehind(factor.stored.value))->data(), shape, strides,
             factor.isUnsigned, sums.data());
    auto type = RankedTensorType::get(sumsShape, builder_.getI32Type());
    return arith::ConstantOp::create(builder_, DenseElementsAttr::get(type, ArrayRef(sums)));
  }

  Value emptyOver(AffineMap map, Type element) {
    return tensor::EmptyOp::create(builder_, applyPermutationMap<OpFoldResult>(map, extents_),
                                   element);
  }

  Value computedSums(const IntegerFactor &factor, AffineMap map) {
    SmallVector<AffineExpr> reductions;
    for (unsigned loop = 0; loop < extents_.size(); ++loop)
      if (contraction_.reduces(loop))
        reductions.push_back(builder_.getAffineDimExpr(loop));
    AffineMap window = AffineMap::get(extents_.size(), 0, reductions, builder_.getContext());
    SmallVector<AffineMap> maps = compressUnusedDims({factor.stored.map, window, map});
    SmallVector<Mapped> inputs{{factor.stored.value, maps[0]}};
    // As in a pooling op, an operand that is never read gives the size of a sliding window.
    if (!inversePermutation(concatAffineMaps({maps[0], maps[2]}, builder_.getContext())))
      inputs.push_back({emptyOver(window, builder_.getI8Type()), maps[1]});
    Value zeros = filledWith(builder_, emptyOver(map, builder_.getI32Type()),
                             arith::ConstantIntOp::create(builder_, 0, 32));
    return buildGeneric(builder_, inputs, {zeros, maps[2]},
                        [&](ImplicitLocOpBuilder &body, ValueRange elements) -> Value {
                          return arith::AddIOp::create(body, elements.back(),
                                                       widen(body, elements[0], factor.isUnsigned));
                        });
  }

  Value termCount() {
    Value count = arith::ConstantIndexOp::create(builder_, 1);
    for (auto [loop, extent] : llvm::enumerate(extents_))
      if (contraction_.reduces(loop))
        count = builder_.createOrFold<arith::MulIOp>(
            count, getValueOrCreateConstantIndexOp(builder_, builder_.getLoc(), extent));
    return builder_.createOrFold<arith::IndexCastOp>(builder_.getI32Type(), count);
  }

  Value compensated(Value start) {
    SmallVector<Mapped> inputs{withoutBroadcast(builder_, start)};
    bool updatesStart = inputs[0].value == start;
    for (unsigned side : {0, 1}) {
      if (!factors_[side].zeroPoint)
        continue;
      const IntegerFactor &other = factors_[1 - side];
      AffineMap map = sumsMapOf(other);
      Value sums = hasConstantSums(other) ? constantSums(other, map) : computedSums(other, map);
      inputs.push_back(contraction_.fromResult(*factors_[side].zeroPoint));
      inputs.push_back(contraction_.fromResult({sums, map}));
    }
    Value count = termCount();
    auto subtract = [&](ImplicitLocOpBuilder &body, ValueRange elements) {
      Value sum = updatesStart ? elements.back() : elements[0], both = count;
      size_t next = updatesStart ? 0 : 1;
      for (const IntegerFactor &factor : factors_) {
        if (!factor.zeroPoint)
          continue;
        Value zeroPoint = widen(body, elements[next++], factor.zeroPointIsUnsigned);
        sum = body.createOrFold<arith::SubIOp>(
            sum, body.createOrFold<arith::MulIOp>(elements[next++], zeroPoint));
        both = body.createOrFold<arith::MulIOp>(both, zeroPoint);
      }
      if (factors_[0].zeroPoint && factors_[1].zeroPoint)
        sum = body.createOrFold<arith::AddIOp>(sum, both);
      return sum;
    };
    Value destination = updatesStart ? start : emptyOfShape(builder_, start, builder_.getI32Type());
    return buildGeneric(builder_, ArrayRef(inputs).drop_front(updatesStart ? 1 : 0),
                        Mapped::whole(destination), subtract);
  }

  ImplicitLocOpBuilder &builder_;
  const Contraction &contraction_;
  std::array<IntegerFactor, 2> factors_;
  SmallVector<OpFoldResult> extents_;
};

} // namespace

std::optional<Contraction> Contraction::match(linalg::LinalgOp op) {
  if (op->getNumResults() != 1 || op.getNumReductionLoops() == 0 || !graph::isRewritable(op) ||
      op.hasIndexSemantics() || !isMemoryEffectFree(op))
    return std::nullopt;
  OpOperand *init = op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(init);
  Value sum = op.getMatchingBlockArgument(init);
  Operation *add = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  if (!map.isProjectedPermutation() || map.getNumResults() != op.getNumParallelLoops() ||
      !isa_and_nonnull<arith::AddFOp, arith::AddIOp>(add) || !sum.hasOneUse() ||
      *sum.user_begin() != add)
    return std::nullopt;
  Operation *product = add->getOperand(add->getOperand(0) == sum ? 1 : 0).getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  AffineMap loops = AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext());
  return Contraction{op,
                     {op, product->getOperand(0), loops},
                     {op, product->getOperand(1), loops},
                     {init->get(), map}};
}

bool Contraction::isInvariant(const Mapped &operand) const {
  SmallVector<int64_t> extents = linalg::LinalgOp(op).getStaticLoopRanges();
  return llvm::none_of(llvm::seq(operand.map.getNumDims()), [&](unsigned loop) {
    return reduces(loop) && extents[loop] != 1 && operand.map.isFunctionOfDim(loop);
  });
}

Mapped Contraction::fromResult(const Mapped &operand) const {
  return operand.after(inverseAndBroadcastProjectedPermutation(sums.map));
}

Value buildIntegerSums(ImplicitLocOpBuilder &builder, const Contraction &contraction,
                       IntegerFactor left, IntegerFactor right, Value start) {
  for (IntegerFactor *factor : {&left, &right}) {
    if (factor->zeroPoint && numbersOf(factor->zeroPoint->value) == SmallVector<double>{0})
      factor->zeroPoint.reset();
    // Constant weights are often transposed on their way.
    if (Mapped source = skipMoves(factor->stored);
        source.map.getNumResults() == factor->stored.map.getNumResults() &&
        getUnusedDimsBitVector({source.map}) == getUnusedDimsBitVector({factor->stored.map}) &&
        source.map.isProjectedPermutation())
      factor->stored = source;
  }
  return SumBuilder(builder, contraction, {left, right}).build(start);
}

} // namespace rt::qdq
