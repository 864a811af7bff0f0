// Checks of ops that assume a memref's strides, or that make a new view of the buffer behind it.
#include "compiler/checks/op_checks.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// A strided memref's numbers, as constants where its type states them.
struct Layout {
  Index offset;
  SmallVector<Index> sizes, strides;
};

Layout layoutOf(CheckBuilder &checks, Value buffer) {
  auto metadata = memref::ExtractStridedMetadataOp::create(checks, buffer);
  return {checks.index(metadata.getConstifiedMixedOffset()), checks.sizesOf(buffer),
          checks.indices(metadata.getConstifiedMixedStrides())};
}

/// An unranked memref, whose rank has been checked, as one that states nothing but that rank.
Value withRankOf(CheckBuilder &checks, Value unranked, MemRefType like) {
  SmallVector<int64_t> unknown(like.getRank(), ShapedType::kDynamic);
  auto layout = StridedLayoutAttr::get(checks.getContext(), ShapedType::kDynamic, unknown);
  auto type = MemRefType::get(unknown, like.getElementType(), layout, like.getMemorySpace());
  auto ranked = memref::CastOp::create(checks, type, unranked);
  ranked->setAttr(kUncheckedAttr, checks.getUnitAttr());
  return ranked;
}

/// A stride says nothing where its dimension has one element, or the memref has none.
void requireStride(CheckBuilder &checks, const Layout &layout, int64_t dim, Index expected) {
  Index stride = layout.strides[dim];
  checks.requireOfOp(equal(stride, expected) | equal(layout.sizes[dim], 1) |
                         isEmpty(checks, layout.sizes),
                     "layout mismatch: expected stride %d in dimension " + Twine(dim) + ", got %d",
                     {expected, stride});
}

void checkCast(CheckBuilder &checks, memref::CastOp op) {
  auto type = dyn_cast<MemRefType>(op.getType());
  auto sourceType = dyn_cast<MemRefType>(op.getSource().getType());
  if (!type || !type.isStrided() ||
      (sourceType && (!sourceType.isStrided() ||
                      (sourceType.getLayout().isIdentity() && type.getLayout().isIdentity()))))
    return;
  Layout layout =
      layoutOf(checks, sourceType ? op.getSource() : withRankOf(checks, op.getSource(), type));
  auto [strides, offset] = type.getStridesAndOffset();
  if (ShapedType::isStatic(offset))
    checks.requireOfOp(equal(layout.offset, offset) | isEmpty(checks, layout.sizes),
                       "layout mismatch: expected offset " + Twine(offset) + ", got %d",
                       layout.offset);
  Index rowMajor = checks.index(1);
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank()))) {
    if (type.getLayout().isIdentity())
      requireStride(checks, layout, dim, rowMajor);
    else if (ShapedType::isStatic(strides[dim]))
      requireStride(checks, layout, dim, checks.index(strides[dim]));
    rowMajor = layout.sizes[dim] * rowMajor;
  }
}

void checkCollapse(CheckBuilder &checks, memref::CollapseShapeOp op) {
  MemRefType type = op.getSrcType();
  if (!type.isStrided() ||
      memref::CollapseShapeOp::isGuaranteedCollapsible(type, op.getReassociationIndices()))
    return;
  Layout layout = layoutOf(checks, op.getSrc());
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    std::optional<Index> expected;
    Index inner = checks.index(1);
    for (int64_t dim : llvm::reverse(group)) {
      if (type.getDimSize(dim) == 1)
        continue;
      // The first dimension with more than one element sets the stride.
      Index stride = layout.strides[dim];
      if (expected) {
        stride = select(equal(inner, 1), stride, *expected);
        requireStride(checks, layout, dim, stride);
      }
      expected = stride * layout.sizes[dim];
      inner = inner * layout.sizes[dim];
    }
  }
}

void checkSizes(CheckBuilder &checks, ArrayRef<Index> sizes) {
  for (auto [dim, size] : llvm::enumerate(sizes))
    checks.requireOfOp(size >= 0, "dimension " + Twine(dim) + " has the negative size %d", size);
}

void checkView(CheckBuilder &checks, memref::ViewOp op) {
  MemRefType type = op.getType();
  SmallVector<Index> sizes =
      checks.indices(getMixedValues(type.getShape(), op.getSizes(), op.getContext()));
  checkSizes(checks, sizes);
  Index bytes = countProduct(countProduct(checks, sizes), elementBytes(type.getElementType()));
  Index shift = checks.index(op.getByteShift()), capacity = checks.sizeOf(op.getSource(), 0);
  checks.requireOfOp(bytes >= 0, "the view's size overflows");
  checks.requireOfOp((shift >= 0) & (bytes <= capacity - shift),
                     "a view of %d bytes at offset %d is out of bounds for a buffer of %d bytes",
                     {bytes, shift, capacity});
}

/// The row-major buffer that `view` is a part of, or null if that is not known.
Value wholeBuffer(Value view) {
  while (isa_and_nonnull<memref::CastOp, memref::SubViewOp, memref::ReinterpretCastOp,
                         memref::ExpandShapeOp, memref::CollapseShapeOp, memref::TransposeOp,
                         memref::ExtractStridedMetadataOp, memref::AssumeAlignmentOp>(
      view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  auto type = dyn_cast<MemRefType>(view.getType());
  if (!type || !type.getLayout().isIdentity())
    return {};
  if (isa_and_nonnull<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(view.getDefiningOp()))
    return view;
  // A private function may know that its argument starts a larger buffer.
  auto function = dyn_cast<func::FuncOp>(view.getParentBlock()->getParentOp());
  bool isFromHost = isa<BlockArgument>(view) && view.getParentBlock()->isEntryBlock() && function &&
                    function.isPublic();
  return isFromHost ? view : Value();
}

void checkReinterpretation(CheckBuilder &checks, memref::ReinterpretCastOp op) {
  SmallVector<Index> sizes = checks.indices(op.getMixedSizes());
  checkSizes(checks, sizes);
  Value whole = wholeBuffer(op.getSource());
  if (!whole)
    return;
  Index capacity = checks.index(1);
  for (Index size : checks.sizesOf(whole))
    capacity = size * capacity;
  Index offset = checks.index(op.getMixedOffsets().front());
  Index low = offset, high = offset;
  Condition fits = within(offset, capacity);
  for (auto [size, stride] : llvm::zip(sizes, checks.indices(op.getMixedStrides()))) {
    fits = fits & within(countProduct(size - 1, max(stride, stride * -1)), capacity);
    low = low + min(stride, 0) * (size - 1);
    high = high + max(stride, 0) * (size - 1);
  }
  checks.requireOfOp((fits & (low >= 0) & (high < capacity)) | isEmpty(checks, sizes),
                     "elements %d to %d are out of bounds for a buffer of %d elements",
                     {low, high, capacity});
}

} // namespace

void checkLayout(CheckBuilder &checks, Operation *operation) {
  TypeSwitch<Operation *>(operation)
      .Case([&](memref::CastOp op) { checkCast(checks, op); })
      .Case([&](memref::CollapseShapeOp op) { checkCollapse(checks, op); })
      .Case([&](memref::ViewOp op) { checkView(checks, op); })
      .Case([&](memref::ReinterpretCastOp op) { checkReinterpretation(checks, op); });
}

} // namespace rt::checks
