// A transposed convolution arrives as a plain one over an image that was spread out with zeros.
// Each output uses only every s-th tap, so it becomes one small convolution for each phase.
//
//   %spread = insert_slice %x into zeros [..] [..] [2]        %even = conv(pad(%x), %w[0::2])
//   %y = conv(%spread, %w)                               ==>  %odd = conv(pad(%x), %w[1::2])
//                                                             %y[0::2] = %even; %y[1::2] = %odd

#include "compiler/graph/constant_data.h"
#include "compiler/graph/kernels.h"
#include "compiler/graph/products.h"
#include "compiler/graph/rewrites.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

constexpr int64_t kMaxPhases = 16;

bool isZeroScalar(Value value) {
  return matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero());
}

/// The value that a generic op with an empty body copies or repeats; null for any other op.
Value copiedBy(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  if (!generic || generic.getNumResults() != 1 || !isElementwise(generic))
    return {};
  Value yielded = generic.getBody()->getTerminator()->getOperand(0);
  if (auto extract = yielded.getDefiningOp<tensor::ExtractOp>())
    return extract.getTensor();
  auto argument = dyn_cast<BlockArgument>(yielded);
  return argument && argument.getOwner() == generic.getBody()
             ? generic.getMatchingOpOperand(argument)->get()
             : yielded;
}

bool isAllZeros(Value tensor) {
  Value scalar = copiedBy(tensor.getDefiningOp());
  return isZeroScalar(scalar ? scalar : tensor);
}

/// Zero times an infinity is not zero, so only finite weights may be skipped.
bool isKnownFinite(Value weights) {
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(weights));
  if (!type)
    return true;
  for (Operation *op = weights.getDefiningOp(); op; op = weights.getDefiningOp()) {
    bool isView = isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::CastOp>(op);
    Value source = isView ? op->getOperand(0) : copiedBy(op);
    if (!source || !isa<TensorType>(source.getType()))
      break;
    weights = source;
  }
  Attribute constant;
  std::optional<ArrayRef<char>> data;
  if (!matchPattern(weights, m_Constant(&constant)) || !(data = rawDataOf(constant)) ||
      !(type.isF16() || type.isBF16() || type.isF32() || type.isF64()))
    return false;
  uint64_t exponent = APFloat::getInf(type.getFloatSemantics()).bitcastToAPInt().getZExtValue();
  size_t bytes = type.getWidth() / 8;
  for (size_t at = 0; at < data->size(); at += bytes) {
    uint64_t bits = 0;
    std::memcpy(&bits, data->data() + at, bytes);
    if ((bits & exponent) == exponent)
      return false;
  }
  return true;
}

/// Whether it adds up the products of its first input with its second, as they are.
bool sumsProducts(GenericOp op) {
  auto factors = factorsOf(op);
  return factors && op.getNumDpsInputs() == 2 && !op.hasIndexSemantics() &&
         (*factors)[0].operand == op.getDpsInputOperand(0) && !(*factors)[0].hasZeroPoint &&
         !(*factors)[1].hasZeroPoint;
}

/// A dimension along which the image is spread, and the window slides one step at a time.
struct SpreadAxis {
  unsigned image, weights, result; // its number in each operand
  int64_t offset, stride, taps;
};

std::optional<SpreadAxis> spreadAxis(GenericOp op, tensor::InsertSliceOp insert,
                                     unsigned dimension) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto sum = dyn_cast<AffineBinaryOpExpr>(maps[0].getResult(dimension));
  std::optional<int64_t> offset = getConstantIntValue(insert.getMixedOffsets()[dimension]);
  std::optional<int64_t> stride = getConstantIntValue(insert.getMixedStrides()[dimension]);
  if (!sum || sum.getKind() != AffineExprKind::Add || !(offset >= 0) || !(stride > 1) ||
      !isa<AffineDimExpr>(sum.getLHS()) || !isa<AffineDimExpr>(sum.getRHS()))
    return std::nullopt;
  auto indexesTwice = [&](AffineExpr loop) {
    auto uses = [&](AffineExpr index) {
      return index.isFunctionOfDim(cast<AffineDimExpr>(loop).getPosition());
    };
    return llvm::count_if(concatAffineMaps(maps, op.getContext()).getResults(), uses) == 2;
  };
  if (!indexesTwice(sum.getLHS()) || !indexesTwice(sum.getRHS()))
    return std::nullopt;
  for (auto [place, tap] : {std::pair(sum.getLHS(), sum.getRHS()), {sum.getRHS(), sum.getLHS()}}) {
    std::optional<unsigned> weights = maps[1].getResultPosition(tap);
    std::optional<unsigned> result = maps[2].getResultPosition(place);
    if (weights && result)
      return SpreadAxis{dimension, *weights, *result,
                        *offset,   *stride,  op.getShape(op.getDpsInputOperand(1))[*weights]};
  }
  return std::nullopt;
}

class PhaseSplitter {
public:
  PhaseSplitter(GenericOp op, tensor::InsertSliceOp insert, ArrayRef<SpreadAxis> axes)
      : builder_(op.getLoc(), op), op_(op), insert_(insert), axes_(axes) {}

  Value run() {
    Value image = compactImage();
    Value result = op_.getDpsInits()[0];
    auto strides = llvm::map_to_vector(axes_, [](const SpreadAxis &axis) { return axis.stride; });
    for (int64_t phase = 0; phase < computeProduct(strides); ++phase)
      result = addPhase(image, result, delinearize(phase, computeStrides(strides)));
    return result;
  }

private:
  /// How many of `first`, `first + stride`... lie below `size`.
  OpFoldResult countBelow(OpFoldResult size, int64_t first, int64_t stride) {
    return affine::makeComposedFoldedAffineApply(
        builder_, builder_.getLoc(),
        (builder_.getAffineSymbolExpr(0) + (stride - 1 - first)).floorDiv(stride), {size});
  }

  /// The spread image without the positions that can only be zero.
  Value compactImage() {
    Location loc = builder_.getLoc();
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder_, loc, insert_.getDest());
    SmallVector<OpFoldResult> offsets = insert_.getMixedOffsets();
    SmallVector<OpFoldResult> strides = insert_.getMixedStrides();
    for (const SpreadAxis &axis : axes_) {
      sizes[axis.image] = countBelow(sizes[axis.image], axis.offset % axis.stride, axis.stride);
      offsets[axis.image] = builder_.getIndexAttr(axis.offset / axis.stride);
      strides[axis.image] = builder_.getIndexAttr(1);
    }
    Type element = insert_.getType().getElementType();
    Value zero = arith::ConstantOp::create(builder_, builder_.getZeroAttr(element));
    Value room = tensor::EmptyOp::create(builder_, sizes, element);
    room = linalg::FillOp::create(builder_, zero, room).getResult(0);
    return tensor::InsertSliceOp::create(builder_, insert_.getSource(), room, offsets,
                                         insert_.getMixedSizes(), strides);
  }

  struct Slice {
    SmallVector<OpFoldResult> offsets, sizes, strides;
  };

  Slice wholeOf(Value tensor) {
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder_, builder_.getLoc(), tensor);
    return {SmallVector<OpFoldResult>(sizes.size(), builder_.getIndexAttr(0)), sizes,
            SmallVector<OpFoldResult>(sizes.size(), builder_.getIndexAttr(1))};
  }

  void thin(Slice &slice, unsigned dimension, int64_t first, int64_t stride) {
    slice.sizes[dimension] = countBelow(slice.sizes[dimension], first, stride);
    slice.offsets[dimension] = builder_.getIndexAttr(first);
    slice.strides[dimension] = builder_.getIndexAttr(stride);
  }

  Value addPhase(Value image, Value result, ArrayRef<int64_t> phase) {
    Value weights = op_.getDpsInputs()[1];
    Slice taps = wholeOf(weights);
    Slice places = wholeOf(result);
    SmallVector<AffineMap> maps = op_.getIndexingMapsArray();
    SmallVector<AffineExpr> reads(maps[0].getResults());
    for (auto [axis, first] : llvm::zip_equal(axes_, phase)) {
      int64_t firstTap = llvm::mod(axis.offset - first, axis.stride);
      thin(taps, axis.weights, firstTap, axis.stride);
      thin(places, axis.result, first, axis.stride);
      reads[axis.image] = reads[axis.image] + (first + firstTap) / axis.stride;
    }
    if (llvm::any_of(llvm::concat<OpFoldResult>(taps.sizes, places.sizes), isZeroInteger))
      return result;
    maps[0] = AffineMap::get(maps[0].getNumDims(), 0, reads, builder_.getContext());
    auto cut = [&](Value tensor, const Slice &slice) -> Value {
      return tensor::ExtractSliceOp::create(builder_, tensor, slice.offsets, slice.sizes,
                                            slice.strides);
    };
    SmallVector<Value> operands = {image, cut(weights, taps), cut(result, places)};
    auto part = mlir::clone(builder_, op_, operands.back().getType(), operands);
    part.setIndexingMapsAttr(builder_.getAffineMapArrayAttr(maps));
    return tensor::InsertSliceOp::create(builder_, part.getResult(0), result, places.offsets,
                                         places.sizes, places.strides);
  }

  ImplicitLocOpBuilder builder_;
  GenericOp op_;
  tensor::InsertSliceOp insert_;
  ArrayRef<SpreadAxis> axes_;
};

} // namespace

void splitSpreadWindows(GenericOp op) {
  if (op.getNumDpsInputs() != 2 || op.getNumResults() != 1)
    return;
  Value spread = op.getDpsInputs()[0];
  while (auto cast = spread.getDefiningOp<tensor::CastOp>())
    spread = cast.getSource();
  auto insert = spread.getDefiningOp<tensor::InsertSliceOp>();
  if (!insert || insert.getSourceType().getRank() != insert.getType().getRank() ||
      !isAllZeros(insert.getDest()) || !sumsProducts(op) || Settings::of(op).strictFp)
    return;
  SmallVector<SpreadAxis> axes;
  int64_t phases = 1;
  for (unsigned dimension = 0; dimension < insert.getType().getRank(); ++dimension) {
    std::optional<SpreadAxis> axis = spreadAxis(op, insert, dimension);
    // With fewer taps than phases, some outputs would have no convolution to end in.
    if (axis && axis->taps >= axis->stride && axis->stride <= kMaxPhases / phases) {
      axes.push_back(*axis);
      phases *= axis->stride;
    }
  }
  if (axes.empty() || !isKnownFinite(op.getDpsInputs()[1]))
    return;
  op.getResult(0).replaceAllUsesWith(PhaseSplitter(op, insert, axes).run());
  op.erase();
}

} // namespace rt::graph
