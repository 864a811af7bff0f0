// Bounds checks of loads and stores. Lanes that are masked off, or that a transfer pads, may lie
// anywhere.
#include "compiler/checks/op_checks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::checks {
namespace {

void checkElement(CheckBuilder &checks, Value buffer, ValueRange indices) {
  for (auto [dim, size] : llvm::enumerate(checks.sizesOf(buffer))) {
    Index index = checks.index(indices[dim]);
    checks.require(within(index, size),
                   "index %d is out of bounds for dimension " + Twine(dim) + " of size %d",
                   {index, size});
  }
}

/// The lanes from `begin` up to `end` along one dimension of a vector.
struct Lanes {
  Index begin, end;
};

Value flatten(CheckBuilder &checks, Value lanes) {
  auto type = cast<VectorType>(lanes.getType());
  auto flat = VectorType::get(type.getNumElements(), type.getElementType());
  return checks.createOrFold<vector::ShapeCastOp>(flat, lanes);
}

/// The least or greatest of the `numbers` under `mask`; with none, the opposite extreme.
Index extremeUnderMask(CheckBuilder &checks, bool least, Value numbers, Value mask) {
  auto type = cast<VectorType>(numbers.getType());
  unsigned width = type.getElementTypeBitWidth();
  APInt neutral = least ? APInt::getSignedMaxValue(width) : APInt::getSignedMinValue(width);
  Value others = arith::ConstantOp::create(checks, DenseElementsAttr::get(type, neutral));
  Value chosen = arith::SelectOp::create(checks, mask, numbers, others);
  auto kind = least ? vector::CombiningKind::MINSI : vector::CombiningKind::MAXSI;
  return checks.index(vector::ReductionOp::create(checks, kind, chosen).getResult());
}

/// The smallest range along `dim` that holds every lane that is set.
Lanes activeLanes(CheckBuilder &checks, Value mask, size_t dim) {
  auto type = cast<VectorType>(mask.getType());
  int64_t length = type.getDimSize(dim);
  if (auto prefix = mask.getDefiningOp<vector::CreateMaskOp>())
    return {checks.index(0), min(checks.index(prefix.getOperand(dim)), length)};
  if (auto prefix = mask.getDefiningOp<vector::ConstantMaskOp>())
    return {checks.index(0), checks.index(prefix.getMaskDimSizes()[dim])};
  int64_t stride = computeStrides(type.getShape())[dim];
  auto coordinates = llvm::map_to_vector(llvm::seq(type.getNumElements()), [&](int64_t lane) {
    return static_cast<int32_t>(lane / stride % length);
  });
  Value numbers = arith::ConstantOp::create(checks, checks.getI32VectorAttr(coordinates));
  Value flat = flatten(checks, mask);
  return {extremeUnderMask(checks, /*least=*/true, numbers, flat),
          extremeUnderMask(checks, /*least=*/false, numbers, flat) + 1};
}

/// What a vector op touches in each dimension of its buffer, counted from its indices.
class Footprint {
public:
  Footprint(CheckBuilder &checks, Value buffer, ValueRange indices)
      : checks(checks), sizes(checks.sizesOf(buffer)),
        starts(checks.indices(getAsOpFoldResult(indices))),
        lanes(sizes.size(), {checks.index(0), checks.index(1)}),
        touchesNothing(checks.boolean(false)) {}

  void cover(size_t dim, Lanes range) {
    lanes[dim] = range;
    touchesNothing = touchesNothing | (range.end <= range.begin);
  }

  /// Lanes past the end of `dim` are padded or dropped.
  void clip(size_t dim) {
    Index room = sizes[dim] - max(starts[dim], 0);
    cover(dim,
          {lanes[dim].begin, select(starts[dim] < 0, lanes[dim].end, min(lanes[dim].end, room))});
    clipped.push_back(dim);
  }

  void check() {
    for (size_t dim : llvm::seq(sizes.size())) {
      auto [begin, end] = lanes[dim];
      Index start = starts[dim], first = start + begin, last = start + (end - 1);
      Condition fits = start >= begin * -1;
      if (!llvm::is_contained(clipped, dim))
        fits = fits & (start <= sizes[dim] - end);
      checks.require(fits | touchesNothing,
                     "index %d is out of bounds for dimension " + Twine(dim) + " of size %d",
                     {select(start < begin * -1, first, last), sizes[dim]});
    }
  }

private:
  CheckBuilder &checks;
  SmallVector<Index> sizes, starts;
  SmallVector<Lanes> lanes;
  SmallVector<size_t> clipped;
  Condition touchesNothing;
};

/// The vector lies along the last dimensions of the buffer, unless it is the buffer's element.
void checkBlock(CheckBuilder &checks, TypedValue<MemRefType> buffer, ValueRange indices,
                VectorType type, Value mask) {
  if (isa<VectorType>(buffer.getType().getElementType()))
    return checkElement(checks, buffer, indices);
  Footprint footprint(checks, buffer, indices);
  int64_t skipped = buffer.getType().getRank() - type.getRank();
  for (int64_t dim = std::max<int64_t>(0, -skipped); dim < type.getRank(); ++dim)
    footprint.cover(skipped + dim,
                    mask ? activeLanes(checks, mask, dim)
                         : Lanes{checks.index(0), checks.index(type.getDimSize(dim))});
  footprint.check();
}

Value enclosingMask(Operation *op) {
  auto masking = dyn_cast<vector::MaskOp>(op->getParentOp());
  return masking ? masking.getMask() : Value();
}

void checkTransfer(CheckBuilder &checks, VectorTransferOpInterface op) {
  if (!isa<MemRefType>(op.getShapedType()))
    return;
  Value mask = op.getMask() ? op.getMask() : enclosingMask(op);
  AffineMap map = op.getPermutationMap();
  Footprint footprint(checks, op.getBase(), op.getIndices());
  // A mask has the dimensions that the transfer runs along, in the buffer's order.
  size_t maskDim = 0;
  for (unsigned dim : llvm::seq(map.getNumDims())) {
    std::optional<unsigned> along = map.getResultPosition(checks.getAffineDimExpr(dim));
    if (!along)
      continue;
    Index length = checks.index(op.getVectorType().getDimSize(*along));
    footprint.cover(dim,
                    mask ? activeLanes(checks, mask, maskDim++) : Lanes{checks.index(0), length});
    if (!op.isDimInBounds(*along))
      footprint.clip(dim);
  }
  footprint.check();
}

/// expandload and compressstore touch as many elements as their mask has lanes set.
void checkPacked(CheckBuilder &checks, Value buffer, ValueRange indices, Value mask) {
  if (indices.empty())
    return;
  Value flat = flatten(checks, mask);
  Value ones = arith::ExtUIOp::create(
      checks, cast<VectorType>(flat.getType()).clone(checks.getI32Type()), flat);
  Value count = vector::ReductionOp::create(checks, vector::CombiningKind::ADD, ones);
  Footprint footprint(checks, buffer, indices);
  footprint.cover(indices.size() - 1, {checks.index(0), checks.index(count)});
  footprint.check();
}

/// The vectorizer's gathers run across rows, so only the whole buffer bounds them.
template <typename GatherOp>
void checkScattered(CheckBuilder &checks, GatherOp op) {
  if (!isa<MemRefType>(op.getBase().getType()))
    return;
  Index start = checks.index(0), count = checks.index(1);
  for (auto [size, offset] : llvm::zip(checks.sizesOf(op.getBase()), op.getOffsets())) {
    start = start * size + checks.index(offset);
    count = size * count;
  }
  Value mask = op.getMask();
  if (Value outer = enclosingMask(op))
    mask = arith::AndIOp::create(checks, mask, outer);
  mask = flatten(checks, mask);
  Value offsets = flatten(checks, op.getIndices());
  if (auto type = cast<VectorType>(offsets.getType()); type.getElementType().isIndex())
    offsets = arith::IndexCastOp::create(checks, type.clone(checks.getI64Type()), offsets);
  Index least = extremeUnderMask(checks, /*least=*/true, offsets, mask);
  Index greatest = extremeUnderMask(checks, /*least=*/false, offsets, mask);
  Condition notBelow = least >= start * -1;
  checks.requireOfOp((notBelow & (greatest < count - start)) | (greatest < least),
                     "index %d is out of bounds for a buffer of %d elements",
                     {start + select(notBelow, greatest, least), count});
}

bool hasScalableVector(Operation *op) {
  auto isScalable = [](Type type) {
    return isa<VectorType>(type) && cast<VectorType>(type).isScalable();
  };
  return llvm::any_of(op->getOperandTypes(), isScalable) ||
         llvm::any_of(op->getResultTypes(), isScalable);
}

} // namespace

void checkFoldableAccess(CheckBuilder &checks, Operation *operation) {
  // A check in an op's body would keep that op from being vectorized.
  for (Operation *outer = operation->getParentOp(); outer; outer = outer->getParentOp())
    if (isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp>(outer))
      return;
  if (auto op = dyn_cast<tensor::ExtractOp>(operation); op && isa<OpResult>(op.getTensor()))
    checkElement(checks, op.getTensor(), op.getIndices());
  else if (auto insert = dyn_cast<tensor::InsertOp>(operation))
    checkElement(checks, insert.getDest(), insert.getIndices());
}

void checkAccess(CheckBuilder &checks, Operation *operation) {
  if (hasScalableVector(operation))
    return;
  TypeSwitch<Operation *>(operation)
      .Case<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(
          [&](auto op) { checkElement(checks, op.getMemref(), op.getIndices()); })
      .Case<vector::LoadOp, vector::StoreOp>([&](auto op) {
        checkBlock(checks, op.getBase(), op.getIndices(), op.getVectorType(), /*mask=*/{});
      })
      .Case<vector::MaskedLoadOp, vector::MaskedStoreOp>([&](auto op) {
        checkBlock(checks, op.getBase(), op.getIndices(), op.getVectorType(), op.getMask());
      })
      .Case<vector::ExpandLoadOp, vector::CompressStoreOp>(
          [&](auto op) { checkPacked(checks, op.getBase(), op.getIndices(), op.getMask()); })
      .Case<vector::GatherOp, vector::ScatterOp>([&](auto op) { checkScattered(checks, op); })
      .Case([&](VectorTransferOpInterface op) { checkTransfer(checks, op); });
}

} // namespace rt::checks
