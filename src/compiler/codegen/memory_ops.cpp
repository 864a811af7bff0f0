#include "compiler/codegen/memory_ops.h"

#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::codegen {
namespace {

/// A boolean takes a byte in memory, though a bit in a vector.
Type storageType(Type element) {
  if (element.isInteger(1) || element.isIndex())
    return IntegerType::get(element.getContext(), 8 * bytesOf(element));
  return element;
}

Value convertStorage(Emitter &emit, Value value, Type element) {
  Type current = getElementTypeOrSelf(value);
  Type type = withWidth(element, widthOf(value));
  if (current == element)
    return value;
  if (current.isIndex() || element.isIndex())
    return arith::IndexCastOp::create(emit, type, value);
  if (element.isInteger(1))
    return arith::TruncIOp::create(emit, type, value);
  return arith::ExtUIOp::create(emit, type, value);
}

Value addressOf(Emitter &emit, const Pointer &pointer) {
  Type unit = LLVM::LLVMArrayType::get(emit.getI8Type(), bytesOf(pointer.element));
  Value address = pointer.base;
  // The constant goes last, where it becomes the displacement of an addressing mode.
  for (const Index &part : {pointer.offset.variablePart(), Index(pointer.offset.constantPart())}) {
    if (part.is(0))
      continue;
    Value offset = emit.createOrFold<arith::IndexCastOp>(emit.getI64Type(), part.value(emit));
    address = LLVM::GEPOp::create(emit, address.getType(), unit, address, ValueRange(offset));
  }
  return address;
}

Value shuffle(Emitter &emit, Value a, Value b, int64_t width, function_ref<int64_t(int64_t)> pick) {
  return vector::ShuffleOp::create(emit, a, b, llvm::map_to_vector(llvm::seq(width), pick));
}

Value loadWhole(Emitter &emit, const Pointer &from, int64_t width) {
  return LLVM::LoadOp::create(emit, withWidth(from.element, width), addressOf(emit, from),
                              bytesOf(from.element));
}

/// The number of lanes, if an access of that fixed size is better than one under a mask.
std::optional<int64_t> unmaskedCount(Emitter &emit, const Lanes &lanes) {
  std::optional<int64_t> count = lanes.count.known();
  bool isOneAccess = count && (lanes.full() || llvm::isPowerOf2_64(*count));
  return isOneAccess || !emit.settings.cpu.hasMasks ? count : std::nullopt;
}

Value loadContiguous(Emitter &emit, const Pointer &from, const Lanes &lanes) {
  std::optional<int64_t> count = unmaskedCount(emit, lanes);
  if (!count) {
    Value address = addressOf(emit, from);
    Value mask = maskOf(emit, lanes);
    return LLVM::MaskedLoadOp::create(emit, withWidth(from.element, lanes.width), address, mask,
                                      emit.zero(from.element, lanes.width), bytesOf(from.element));
  }
  Value value = loadWhole(emit, from, *count);
  if (*count == 1)
    return emit.splat(value, lanes.width);
  if (lanes.full())
    return value;
  return shuffle(emit, value, emit.zero(from.element, *count), lanes.width,
                 [&](int64_t lane) { return std::min(lane, *count); });
}

Value loadStored(Emitter &emit, const Pointer &from, const Lanes &lanes, const Index &stride) {
  int64_t width = lanes.width;
  if (width == 1 || stride.is(0))
    return emit.splat(loadWhole(emit, from, 1), width);
  if (stride.is(1))
    return loadContiguous(emit, from, lanes);
  if (std::optional<int64_t> count = unmaskedCount(emit, lanes); count > 1 && stride.is(2)) {
    // The second load overlaps the first by one element, and so ends at the last lane.
    Value low = loadWhole(emit, from, *count);
    Value high = loadWhole(emit, from + (*count - 1), *count);
    return shuffle(emit, low, high, width, [&](int64_t lane) {
      int64_t element = 2 * std::min(lane, *count - 1);
      return element < *count ? element : element + 1;
    });
  }
  if (stride.is(2) && emit.settings.cpu.hasMasks) {
    Index span = lanes.count * 2 - 1;
    Value low = loadContiguous(emit, from, {width, min(span, width)});
    Value high = loadContiguous(emit, from + width, {width, max(span - width, 0)});
    return shuffle(emit, low, high, width, [](int64_t lane) { return 2 * lane; });
  }
  if (stride.is(-1) && lanes.full()) {
    Value value = loadWhole(emit, from + (1 - width), width);
    return shuffle(emit, value, value, width, [&](int64_t lane) { return width - 1 - lane; });
  }
  Values elements;
  for (int64_t lane = 0; lane < width; ++lane)
    elements.push_back(loadWhole(emit, from + min(lane, lanes.count - 1) * stride, 1));
  return vector::FromElementsOp::create(emit, withWidth(from.element, width), elements);
}

void storeWhole(Emitter &emit, Value value, const Pointer &to) {
  LLVM::StoreOp::create(emit, value, addressOf(emit, to), bytesOf(to.element));
}

Pointer realPart(Emitter &emit, const Pointer &number) {
  return {addressOf(emit, number), cast<ComplexType>(number.element).getElementType(), 0};
}

/// Interleaves `a` and `b` in runs of `run` lanes, within each group of `group` lanes.
std::pair<Value, Value> interleave(Emitter &emit, Value a, Value b, int64_t run, int64_t group) {
  int64_t width = widthOf(a);
  auto half = [&](int64_t start) {
    return shuffle(emit, a, b, width, [&](int64_t lane) {
      int64_t runIndex = lane % group / run;
      return lane / group * group + start + runIndex / 2 * run + lane % run + runIndex % 2 * width;
    });
  };
  Value low = half(0);
  return {low, half(group / 2)};
}

/// Transposes four vectors within each group of four lanes, where shuffles are cheapest.
Values transposeQuads(Emitter &emit, const Values &rows) {
  auto [low01, high01] = interleave(emit, rows[0], rows[1], 1, 4);
  auto [low23, high23] = interleave(emit, rows[2], rows[3], 1, 4);
  auto [first, second] = interleave(emit, low01, low23, 2, 4);
  auto [third, fourth] = interleave(emit, high01, high23, 2, 4);
  return {first, second, third, fourth};
}

/// Transposes `rows` (4, 8 or 16) by 4 groups. Loads, not shuffles, move data between a vector's
/// quarters.
void transposeBlock(Emitter &emit, const Pointer &from, const Index &fromStride, const Pointer &to,
                    const Index &toStride, int64_t rows, int64_t group) {
  Type quad = withWidth(emit.getIntegerType(8 * group * bytesOf(from.element)), 4);
  Values vectors;
  for (int64_t row = 0; row < 4; ++row) {
    Values parts;
    for (int64_t part = row; part < rows; part += 4) {
      Value loaded = loadWhole(emit, from + fromStride * part, 4 * group);
      parts.push_back(group == 1 ? loaded : LLVM::BitcastOp::create(emit, quad, loaded));
    }
    for (; parts.size() > 1; parts.truncate(parts.size() / 2))
      for (size_t i = 0; i < parts.size() / 2; ++i)
        parts[i] = shuffle(emit, parts[2 * i], parts[2 * i + 1], 2 * widthOf(parts[2 * i]),
                           [](int64_t lane) { return lane; });
    vectors.push_back(parts.front());
  }
  for (auto [column, vector] : llvm::enumerate(transposeQuads(emit, vectors)))
    storeWhole(emit, vector, to + toStride * static_cast<int64_t>(column));
}

Pointer asStored(const Pointer &pointer) {
  return {pointer.base, storageType(pointer.element), pointer.offset};
}

/// The shape checks of the original ops cover what a kernel accesses.
template <typename Op>
Op unchecked(Op op) {
  op->setAttr(kUncheckedAttr, UnitAttr::get(op.getContext()));
  return op;
}

/// A memref's elements as one row that starts at its aligned pointer.
Value flatView(Emitter &emit, Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  if (type.getRank() == 1 && type.getLayout().isIdentity())
    return memref;
  constexpr int64_t kBeyondAnyMemory = int64_t{1} << 48;
  auto flat = MemRefType::get({kBeyondAnyMemory}, type.getElementType(), AffineMap(),
                              type.getMemorySpace());
  return unchecked(memref::ReinterpretCastOp::create(emit, flat, memref, 0, flat.getShape(),
                                                     ArrayRef<int64_t>{1}));
}

} // namespace

Value load(Emitter &emit, const Pointer &from, const Lanes &lanes, const Index &stride) {
  if (emit.addressing == Addressing::Memrefs) {
    Value view = flatView(emit, from.base);
    return unchecked(memref::LoadOp::create(emit, view, from.offset.value(emit)));
  }
  if (isa<ComplexType>(from.element)) {
    Pointer parts = realPart(emit, from);
    Value real = loadWhole(emit, parts, 1);
    return complex::CreateOp::create(emit, from.element, real, loadWhole(emit, parts + 1, 1));
  }
  return convertStorage(emit, loadStored(emit, asStored(from), lanes, stride), from.element);
}

void store(Emitter &emit, Value value, const Pointer &to, const Lanes &lanes, const Index &stride) {
  if (emit.addressing == Addressing::Memrefs) {
    Value view = flatView(emit, to.base);
    unchecked(memref::StoreOp::create(emit, value, view, to.offset.value(emit)));
    return;
  }
  if (isa<ComplexType>(to.element)) {
    Pointer parts = realPart(emit, to);
    storeWhole(emit, complex::ReOp::create(emit, value), parts);
    return storeWhole(emit, complex::ImOp::create(emit, value), parts + 1);
  }
  value = convertStorage(emit, value, storageType(to.element));
  std::optional<int64_t> count = lanes.count.known();
  if (lanes.width == 1 || (stride.is(1) && unmaskedCount(emit, lanes)))
    return storeWhole(emit, extractLanes(emit, value, 0, *count), to);
  if (stride.is(1)) {
    Value address = addressOf(emit, to);
    LLVM::MaskedStoreOp::create(emit, value, address, maskOf(emit, lanes), bytesOf(to.element));
    return;
  }
  emit.unrolledLoop(lanes.count, count.value_or(1), {}, [&](const Index &lane, const Values &none) {
    OpFoldResult position = getAsOpFoldResult(lane.value(emit));
    storeWhole(emit, vector::ExtractOp::create(emit, value, position), to + lane * stride);
    return none;
  });
}

void prefetch(Emitter &emit, const Pointer &address, Cache cache) {
  constexpr uint32_t kForReading = 0, kData = 1;
  LLVM::Prefetch::create(emit, addressOf(emit, address), kForReading, cache == Cache::First ? 3 : 2,
                         kData);
}

Pointer resolved(Emitter &emit, const Pointer &pointer) {
  return {addressOf(emit, pointer), pointer.element, 0};
}

Value maskOf(Emitter &emit, const Lanes &lanes) {
  auto positions = llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes.width)));
  Value lane = arith::ConstantOp::create(emit, emit.getI32VectorAttr(positions));
  Value count = emit.createOrFold<arith::IndexCastOp>(emit.getI32Type(), lanes.count.value(emit));
  return arith::CmpIOp::create(emit, arith::CmpIPredicate::slt, lane,
                               emit.splat(count, lanes.width));
}

Value extractLanes(Emitter &emit, Value vector, int64_t first, int64_t count) {
  if (count == widthOf(vector))
    return vector;
  if (count == 1)
    return vector::ExtractOp::create(emit, vector, first);
  return shuffle(emit, vector, vector, count, [&](int64_t lane) { return first + lane; });
}

void copyTransposed(Emitter &emit, const Pointer &from, const Index &fromStride, const Pointer &to,
                    const Index &toStride, const Index &rows, const Index &columns, int64_t group) {
  auto sourceAt = [&](const Index &row, const Index &column) {
    return asStored(from) + (row * fromStride + column * group);
  };
  auto targetAt = [&](const Index &row, const Index &column) {
    return asStored(to) + (column * toStride + row * group);
  };
  auto copyOneByOne = [&](const Index &rowBegin, const Index &rowEnd, const Index &firstColumn) {
    emit.loop(rowBegin, rowEnd, 1, [&](const Index &row) {
      emit.loop(firstColumn, columns, 1, [&](const Index &column) {
        store(emit, load(emit, sourceAt(row, column), group), targetAt(row, column), group);
      });
    });
  };
  if (isa<ComplexType>(from.element))
    return copyOneByOne(0, rows, 0);

  Index wholeColumns = columns / 4 * 4;
  Index done = 0;
  // Rows that lie a multiple of 2 KiB apart share cache sets, which hold fewer than 16 lines.
  bool spreads = fromStride.known() && *fromStride.known() * bytesOf(from.element) % 2048 != 0;
  int64_t widest =
      std::clamp<int64_t>(emit.lanesOf(asStored(from).element) / group, 4, spreads ? 16 : 8);
  for (int64_t blockRows : {widest, int64_t{4}}) {
    Index end = rows / blockRows * blockRows;
    emit.loop(done, end, blockRows, [&](const Index &row) {
      emit.loop(0, wholeColumns, 4, [&](const Index &column) {
        transposeBlock(emit, sourceAt(row, column), fromStride, targetAt(row, column), toStride,
                       blockRows, group);
      });
    });
    done = end;
    if (widest == 4)
      break;
  }
  emit.ifLess(wholeColumns, columns, [&] { copyOneByOne(0, done, wholeColumns); });
  copyOneByOne(done, rows, 0);
}

} // namespace rt::codegen
