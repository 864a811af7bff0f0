// The part of Partitioner for ops that make, cut, pad and reshape tensors. Each visit says whether
// it took the op.
#include "compiler/mpi/partitioner.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::spmd {
namespace {

bool hasEncoding(Value tensor) {
  return bool(cast<RankedTensorType>(tensor.getType()).getEncoding());
}

} // namespace

/// A tensor whose elements are all the same is made only once it is known which part is needed.
bool Partitioner::visitUniform(Operation *op) {
  auto type =
      op->getNumResults() == 1 ? dyn_cast<RankedTensorType>(op->getResultTypes()[0]) : nullptr;
  if (!type)
    return false;
  const Value result = op->getResult(0);
  if (auto fill = dyn_cast<linalg::FillOp>(op);
      fill && fill.value().getType() == type.getElementType() && !hasEncoding(result)) {
    const Tensor &init = tensorOf(fill.output());
    define(result, init.sizes, init.layout, nullptr).filler = values_.lookup(fill.value());
    return true;
  }
  ValueRange dynamicSizes;
  Value filler;
  SplatElementsAttr splat;
  if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    dynamicSizes = empty.getDynamicSizes();
  } else if (auto fresh = dyn_cast<bufferization::AllocTensorOp>(op); fresh && !fresh.getCopy()) {
    dynamicSizes = fresh.getDynamicSizes();
  } else if (auto broadcast = dyn_cast<tensor::SplatOp>(op); broadcast && !hasEncoding(result)) {
    dynamicSizes = broadcast.getDynamicSizes();
    filler = values_.lookup(broadcast.getInput());
  } else if (matchPattern(op, m_Constant(&splat)) && !hasEncoding(result) &&
             type.getElementType().isSignlessIntOrIndexOrFloat()) {
    filler = arith::ConstantOp::create(build_, splat.getSplatValue<TypedAttr>());
  } else {
    return false;
  }
  const auto sizes = llvm::map_to_vector(getMixedValues(type.getShape(), dynamicSizes, build_),
                                         [&](OpFoldResult size) { return number(size); });
  define(result, sizes, Layout(type.getRank()), nullptr).filler = filler;
  return true;
}

bool Partitioner::visitTensorOp(Operation *op) {
  using namespace tensor;
  if (auto query = dyn_cast<DimOp>(op))
    return visitOp(query);
  if (llvm::none_of(op->getOperands(), [&](Value operand) { return isSplit(operand); }))
    return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](CastOp cast) { return visitOp(cast); })
      .Case<ExtractSliceOp, InsertSliceOp, PadOp, CollapseShapeOp, ExpandShapeOp>([&](auto typed) {
        return !hasEncoding(op->getOperand(0)) && !hasEncoding(op->getResult(0)) && visitOp(typed);
      })
      .Default([](Operation *) { return false; });
}

bool Partitioner::visitOp(tensor::DimOp op) {
  if (!tensors_.contains(op.getSource()))
    return false;
  const ArrayRef<Index> sizes = tensorOf(op.getSource()).sizes;
  const Index dim = number(op.getIndex());
  build_.require(within(dim, std::ssize(sizes)), "tensor.dim: there is no dimension %d", {dim});
  Index size = build_.index(0);
  for (auto [position, candidate] : llvm::enumerate(sizes))
    size = select(equal(dim, static_cast<int64_t>(position)), candidate, size);
  values_.map(op.getResult(), size.value);
  return true;
}

bool Partitioner::visitOp(tensor::CastOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  const Tensor &source = tensorOf(op.getSource());
  if (!type || type.getEncoding() != source.type.getEncoding())
    return false;
  SmallVector<Index> sizes = source.sizes;
  for (auto [size, declared] : llvm::zip_equal(sizes, type.getShape())) {
    if (ShapedType::isDynamic(declared))
      continue;
    build_.require(equal(size, declared), "tensor.cast: a size is %d, not " + Twine(declared),
                   {size});
    size = build_.index(declared);
  }
  define(op, sizes, source.layout, source.local).filler = source.filler;
  return true;
}

bool Partitioner::visitOp(tensor::ExtractSliceOp op) {
  if (!op.hasUnitStride() || op.getType().getRank() != op.getSourceType().getRank())
    return false;
  const Tensor &source = tensorOf(op.getSource());
  SmallVector<Index> sizes;
  Layout layout;
  Windows windows;
  for (auto [start, count, split, limit] :
       llvm::zip_equal(op.getMixedOffsets(), op.getMixedSizes(), source.layout, source.sizes)) {
    const Index offset = number(start), size = sizes.emplace_back(number(count));
    build_.require((offset >= 0) & (size >= 0) & (size <= limit - offset),
                   "tensor.extract_slice: %d elements from %d do not fit a dimension of size %d",
                   {size, offset, limit});
    const bool takesAll = equal(size, limit).isTrue();
    layout.push_back(takesAll ? split.withoutHalos() : split.evenly());
    const Range own = rangeOf(layout.back(), size);
    windows.push_back(takesAll ? std::nullopt
                               : std::optional(Range{own.offset + offset, own.size}));
  }
  define(op, sizes, layout, fetch(source, layout, windows));
  return true;
}

bool Partitioner::visitOp(tensor::InsertSliceOp op) {
  if (!op.hasUnitStride() || op.getType().getRank() != op.getSourceType().getRank())
    return false;
  const Tensor &source = tensorOf(op.getSource()), &destination = tensorOf(op.getDest());
  const bool followsDestination = isSplit(op.getDest());
  Layout layout;
  Box target;
  Windows windows;
  for (auto [dim, start, count] : llvm::enumerate(op.getMixedOffsets(), op.getMixedSizes())) {
    const Index offset = number(start), size = source.sizes[dim], limit = destination.sizes[dim];
    build_.require(
        (offset >= 0) & equal(size, number(count)) & (size <= limit - offset),
        "tensor.insert_slice: %d elements for %d from %d do not fit a dimension of size %d",
        {size, number(count), offset, limit});
    layout.push_back(followsDestination ? destination.layout[dim].withoutHalos()
                                        : source.layout[dim].evenly());
    const Range own = rangeOf(layout.back(), limit);
    const auto clamp = [&](Index position) { return min(max(position - own.offset, 0), own.size); };
    const Range range = layout.back() ? Range{clamp(offset), clamp(offset + size) - clamp(offset)}
                                      : Range{offset, size};
    target.push_back(range);
    const Range window{select(range.size > 0, own.offset + range.offset - offset, 0), range.size};
    windows.push_back(layout.back() && !equal(size, limit).isTrue() ? std::optional(window)
                                                                    : std::nullopt);
  }
  const Value part = fetch(source, layout, windows);
  define(op, destination.sizes, layout,
         build_.insertSlice(part, fetch(op.getDest(), layout), target));
  return true;
}

/// Zeros come with the exchange. Another value is added to dimensions that every rank has in full.
bool Partitioner::visitOp(tensor::PadOp op) {
  const Value padding = op.getConstantPaddingValue();
  const Tensor &source = tensorOf(op.getSource());
  if (!padding)
    return false;
  const bool isZero = matchPattern(padding, m_Zero()) || matchPattern(padding, m_PosZeroFloat());
  SmallVector<Index> sizes;
  Layout layout;
  Windows windows;
  Box inner;
  for (auto [before, after, split, size] :
       llvm::zip_equal(op.getMixedLowPad(), op.getMixedHighPad(), source.layout, source.sizes)) {
    const Index low = number(before), high = number(after);
    build_.require((low >= 0) & (high >= 0), "tensor.pad: %d or %d is negative", {low, high});
    const bool isPadded = low.constant() != 0 || high.constant() != 0;
    sizes.push_back(size + low + high);
    layout.push_back(!isPadded ? split.withoutHalos() : isZero ? split.evenly() : Split());
    const Range own = rangeOf(layout.back(), sizes.back());
    windows.push_back(isPadded ? std::optional(Range{own.offset - low, own.size}) : std::nullopt);
    inner.push_back({low, isPadded ? size : own.size});
  }
  if (isZero) {
    define(op, sizes, layout, fetch(source, layout, windows, abi::Cover::Padded));
    return true;
  }
  Operation *inside = padding.getDefiningOp();
  const Value filler = inside && op->isAncestor(inside) ? build_.clone(*inside)->getResult(0)
                                                        : values_.lookup(padding);
  const Value part = fetch(op.getSource(), layout);
  const Value room = build_.empty(op.getType(), boxOf(layout, sizes));
  define(
      op, sizes, layout,
      build_.insertSlice(part, linalg::FillOp::create(build_, filler, room).getResult(0), inner));
  return true;
}

/// Whether a split of the first of these dimensions is the same split of all of them as one.
bool Partitioner::keepsShares(const Split &split, ArrayRef<int64_t> expandedSizes) {
  if (!split || llvm::all_of(expandedSizes.drop_front(), [](int64_t size) { return size == 1; }))
    return true;
  auto grid = declarations_.symbols.lookup<shard::GridOp>(split.grid.getValue());
  const int64_t members = shard::collectiveProcessGroupSize(split.axes, grid);
  return split.offsets.empty() && members > 0 && ShapedType::isStatic(expandedSizes.front()) &&
         expandedSizes.front() % members == 0;
}

bool Partitioner::visitOp(tensor::CollapseShapeOp op) {
  const Tensor &source = tensorOf(op.getSrc());
  Layout before(source.layout.size()), after;
  SmallVector<Index> sizes;
  for (const ReassociationIndices &dims : op.getReassociationIndices()) {
    const Split split = source.layout[dims.front()].withoutHalos();
    const bool isKept = keepsShares(split, source.type.getShape().slice(dims.front(), dims.size()));
    after.push_back(before[dims.front()] = isKept ? split : Split());
    sizes.push_back(build_.index(1));
    for (int64_t dim : dims)
      sizes.back() = sizes.back() * source.sizes[dim];
  }
  define(op, sizes, after,
         tensor::CollapseShapeOp::create(build_, fetch(op.getSrc(), before),
                                         op.getReassociationIndices()));
  return true;
}

bool Partitioner::visitOp(tensor::ExpandShapeOp op) {
  const Tensor &source = tensorOf(op.getSrc());
  const auto sizes = llvm::map_to_vector(op.getMixedOutputShape(),
                                         [&](OpFoldResult size) { return number(size); });
  Layout before, after(sizes.size());
  for (auto [dim, dims] : llvm::enumerate(op.getReassociationIndices())) {
    const Split split = source.layout[dim].withoutHalos();
    const bool isKept =
        keepsShares(split, op.getType().getShape().slice(dims.front(), dims.size()));
    before.push_back(after[dims.front()] = isKept ? split : Split());
  }
  const auto localSizes =
      llvm::map_to_vector(boxOf(after, sizes), [](Range range) { return folded(range.size); });
  const RankedTensorType type = op.getType().clone(decomposeMixedValues(localSizes).first);
  const Value part = build_.castTo(
      fetch(op.getSrc(), before),
      tensor::CollapseShapeOp::inferCollapsedType(type, op.getReassociationIndices()));
  define(
      op, sizes, after,
      tensor::ExpandShapeOp::create(build_, type, part, op.getReassociationIndices(), localSizes));
  return true;
}

} // namespace rt::spmd
