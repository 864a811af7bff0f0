#include "compiler/graph/overlap.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::graph {
namespace {

using BufferPair = std::pair<Value, Value>;

Value originOf(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer;
}

bool isAllocation(Value origin) {
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(origin.getDefiningOp());
}

bool isFunctionArgument(Value origin) {
  auto argument = dyn_cast<BlockArgument>(origin);
  return argument && argument.getOwner()->isEntryBlock() &&
         isa<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

bool areDistinct(Value a, Value b) {
  auto globalA = a.getDefiningOp<memref::GetGlobalOp>();
  auto globalB = b.getDefiningOp<memref::GetGlobalOp>();
  if (globalA && globalB)
    return globalA.getName() != globalB.getName();
  bool knownA = isAllocation(a) || globalA || isFunctionArgument(a);
  bool knownB = isAllocation(b) || globalB || isFunctionArgument(b);
  return a != b && knownA && knownB && (isAllocation(a) || isAllocation(b));
}

SmallVector<BufferPair> pairsWithWritten(const Kernel &kernel) {
  SmallVector<BufferPair> pairs;
  SetVector<Value> others = kernel.buffers();
  for (Value written : kernel.written()) {
    others.remove(written);
    for (Value other : others)
      pairs.emplace_back(written, other);
  }
  return pairs;
}

/// The first and the last of some positions.
struct Span {
  Value first;
  Value last;
};

/// From `start`, `sizes[i]` steps of `strides[i]` in each dimension.
Span spanOf(ImplicitLocOpBuilder &builder, Value start, ValueRange sizes, ValueRange strides) {
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  Span span{start, start};
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    Value steps = builder.createOrFold<arith::SubIOp>(size, one);
    Value reach = builder.createOrFold<arith::MulIOp>(steps, stride);
    span.first = builder.createOrFold<arith::AddIOp>(
        span.first, builder.createOrFold<arith::MinSIOp>(reach, zero));
    span.last = builder.createOrFold<arith::AddIOp>(
        span.last, builder.createOrFold<arith::MaxSIOp>(reach, zero));
  }
  return span;
}

Span byteSpan(ImplicitLocOpBuilder &builder, Value buffer) {
  auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
  Span span = spanOf(builder, layout.getOffset(), layout.getSizes(), layout.getStrides());
  auto bytes = static_cast<int64_t>(DataLayout().getTypeSize(getElementTypeOrSelf(buffer)));
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer);
  auto address = [&](Value element, int64_t byte) -> Value {
    Value size = arith::ConstantIndexOp::create(builder, bytes);
    Value start =
        arith::AddIOp::create(builder, base, arith::MulIOp::create(builder, element, size));
    return arith::AddIOp::create(builder, start, arith::ConstantIndexOp::create(builder, byte));
  };
  return {address(span.first, 0), address(span.last, bytes - 1)};
}

Span dimensionSpan(ImplicitLocOpBuilder &builder, memref::SubViewOp view, unsigned dimension) {
  SmallVector<Value> range = getValueOrCreateConstantIndexOp(builder, builder.getLoc(),
                                                             {view.getMixedOffsets()[dimension],
                                                              view.getMixedSizes()[dimension],
                                                              view.getMixedStrides()[dimension]});
  return spanOf(builder, range[0], range[1], range[2]);
}

Value areApart(ImplicitLocOpBuilder &builder, const Span &a, const Span &b) {
  Value before = builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, a.last, b.first);
  Value after = builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, b.last, a.first);
  return builder.createOrFold<arith::OrIOp>(before, after);
}

} // namespace

bool hasEvidentOverlap(const Kernel &kernel) {
  return llvm::any_of(pairsWithWritten(kernel), [](const BufferPair &pair) {
    return originOf(pair.first) == originOf(pair.second);
  });
}

SmallVector<BufferPair> possibleOverlaps(const Kernel &kernel) {
  SmallVector<linalg::GenericOp> ops = kernel.ops();
  if (ops.size() == 1 && ops.front()->hasAttr(kApartAttr))
    return {};
  SmallVector<BufferPair> pairs = pairsWithWritten(kernel);
  llvm::erase_if(pairs, [&](const BufferPair &pair) {
    return kernel.owns(pair.first) || kernel.owns(pair.second) ||
           areDistinct(originOf(pair.first), originOf(pair.second));
  });
  return pairs;
}

Value emitDisjoint(ImplicitLocOpBuilder &builder, Value a, Value b) {
  if (areDistinct(originOf(a), originOf(b)))
    return arith::ConstantIntOp::create(builder, 1, 1);
  Value disjoint = arith::ConstantIntOp::create(builder, 0, 1);
  // Two blocks of one matrix interleave in memory, so compare them by their indices.
  auto viewA = a.getDefiningOp<memref::SubViewOp>();
  auto viewB = b.getDefiningOp<memref::SubViewOp>();
  if (viewA && viewB && viewA.getSource() == viewB.getSource()) {
    for (unsigned dimension = 0; dimension < viewA.getSourceType().getRank(); ++dimension) {
      Span spanA = dimensionSpan(builder, viewA, dimension);
      Span spanB = dimensionSpan(builder, viewB, dimension);
      disjoint = builder.createOrFold<arith::OrIOp>(disjoint, areApart(builder, spanA, spanB));
    }
    return disjoint;
  }
  for (Value buffer : {a, b})
    if (auto type = dyn_cast<MemRefType>(buffer.getType()); !type || !type.isStrided())
      return disjoint;
  Span spanA = byteSpan(builder, a);
  return areApart(builder, spanA, byteSpan(builder, b));
}

} // namespace rt::graph
