// Packs a task's temporaries of known size into one block.
//
//   %a = memref.alloc() : memref<1024xf32>        %arena = memref.alloc() : memref<4096xi8>
//   ... last use of %a                       =>   %a = memref.view %arena[%c0][]
//   %b = memref.alloc() : memref<512xf64>         %b = memref.view %arena[%c0][]
//                                                 memref.dealloc %arena
#include "compiler/device/passes.h"
#include "compiler/memory/placement.h"

#include "artifact/abi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace rt {
namespace {

/// Far enough from overflow that sizes can be added up.
constexpr int64_t kMaxStaticBytes = int64_t{1} << 40;

/// No less than what an element takes in an array once it is lowered, or nothing if unknown.
std::optional<int64_t> elementBytes(Type type) {
  if (type.isIndex())
    return sizeof(int64_t);
  if (type.isIntOrFloat())
    return llvm::PowerOf2Ceil(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8));
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * *elementBytes(complex.getElementType());
  if (auto buffer = dyn_cast<BaseMemRefType>(type))
    return sizeof(int64_t) * (3 + 2 * (buffer.hasRank() ? buffer.getRank() : 0));
  auto vector = dyn_cast<VectorType>(type);
  if (!vector || vector.isScalable())
    return std::nullopt;
  int64_t row = vector.getRank() == 0 ? 1 : vector.getShape().back();
  int64_t lane = elementBytes(vector.getElementType()).value_or(sizeof(int64_t));
  return vector.getNumElements() / row * llvm::PowerOf2Ceil(row * lane);
}

} // namespace

std::optional<StaticBuffer> describeStatic(Operation *allocation) {
  auto type = cast<MemRefType>(allocation->getResult(0).getType());
  std::optional<int64_t> element = elementBytes(type.getElementType());
  if (!element || !type.hasStaticShape() || !type.getLayout().isIdentity() ||
      allocation->hasAttr(device::kOnDeviceAttr))
    return std::nullopt;
  std::optional<int64_t> bytes = element;
  for (int64_t size : type.getShape())
    if (bytes = llvm::checkedMul(*bytes, size); !bytes || *bytes > kMaxStaticBytes)
      return std::nullopt;

  int64_t alignment = abi::kAlignment;
  if (auto requested = allocation->getAttrOfType<IntegerAttr>("alignment"))
    alignment = std::max(alignment, requested.getInt());
  if (isa<VectorType>(type.getElementType()))
    alignment = std::max(alignment, *element & -*element);
  return StaticBuffer{allocation, *bytes, alignment, {}};
}

ArenaLayout layOutArena(ArrayRef<StaticBuffer> buffers) {
  auto largestFirst = llvm::to_vector(llvm::seq(buffers.size()));
  llvm::sort(largestFirst, [&](size_t a, size_t b) {
    return std::pair(-buffers[a].bytes, a) < std::pair(-buffers[b].bytes, b);
  });
  ArenaLayout layout;
  layout.offsets.resize(buffers.size());
  std::vector<size_t> byOffset;
  for (size_t next : largestFirst) {
    const StaticBuffer &buffer = buffers[next];
    int64_t offset = 0;
    for (size_t placed : byOffset) {
      if (!buffers[placed].span.overlaps(buffer.span))
        continue;
      if (offset + buffer.bytes <= layout.offsets[placed])
        break;
      offset = std::max<int64_t>(
          offset, llvm::alignTo(layout.offsets[placed] + buffers[placed].bytes, buffer.alignment));
    }
    layout.offsets[next] = offset;
    layout.bytes = std::max(layout.bytes, offset + buffer.bytes);
    layout.alignment = std::max(layout.alignment, buffer.alignment);
    byOffset.insert(
        llvm::partition_point(byOffset, [&](size_t i) { return layout.offsets[i] <= offset; }),
        next);
  }
  return layout;
}

SmallVector<Value> emitArena(Region &task, ArrayRef<StaticBuffer> buffers,
                             const Lifetimes &lifetimes) {
  ArenaLayout layout = layOutArena(buffers);
  Span span = buffers.front().span;
  for (const StaticBuffer &buffer : buffers)
    span.extend(buffer.span);
  // A failure to allocate is best blamed on the largest buffer.
  Location loc = llvm::max_element(buffers, [](const StaticBuffer &a, const StaticBuffer &b) {
                   return a.bytes < b.bytes;
                 })->allocation->getLoc();

  Block &entry = task.front();
  Operation *start = entry.getTerminator();
  for (const StaticBuffer &buffer : buffers)
    if (Operation *op = entry.findAncestorOpInBlock(*buffer.allocation);
        op && lifetimes.spanOf(op).first < lifetimes.spanOf(start).first)
      start = op;
  OpBuilder builder(start);
  Value arena =
      memref::AllocOp::create(builder, loc, MemRefType::get({layout.bytes}, builder.getI8Type()),
                              builder.getI64IntegerAttr(layout.alignment));

  SmallVector<Operation *> ends = exitsOf(task);
  if (task.hasOneBlock()) {
    Operation *end = start;
    while (end != ends.front() && lifetimes.spanOf(end).first <= span.last)
      end = lifetimes.opAfter(end);
    ends = {end};
  }
  for (Operation *end : ends) {
    builder.setInsertionPoint(end);
    memref::DeallocOp::create(builder, loc, arena);
  }

  SmallVector<Value> views;
  for (auto [buffer, offset] : llvm::zip_equal(buffers, layout.offsets)) {
    builder.setInsertionPoint(buffer.allocation);
    Location at = buffer.allocation->getLoc();
    views.push_back(memref::ViewOp::create(
        builder, at, cast<MemRefType>(buffer.allocation->getResult(0).getType()), arena,
        arith::ConstantIndexOp::create(builder, at, offset), ValueRange()));
  }
  return views;
}

} // namespace rt
