#include "compiler/device/buffers.h"

#include "compiler/lower/any_rank.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::device {
namespace {

bool isIn(Type buffer, gpu::AddressSpace name, int64_t number) {
  auto type = dyn_cast<MemRefType>(buffer);
  if (!type)
    return false;
  if (auto named = dyn_cast_if_present<gpu::AddressSpaceAttr>(type.getMemorySpace()))
    return named.getValue() == name;
  auto numbered = dyn_cast_if_present<IntegerAttr>(type.getMemorySpace());
  return numbered && numbered.getValue() == number;
}

/// What is known after some dimensions: positions of elements, and whether there are any.
enum Field : uint8_t { Lowest, Highest, IsEmpty };

SmallVector<Value> extend(Emitter &emit, ValueRange span, Value size, Value stride) {
  const auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(emit, value, 64);
  };
  Value zero = constant(0);
  Value steps = emit.createOrFold<arith::SubIOp>(size, constant(1));
  Value reach = emit.createOrFold<arith::MulIOp>(steps, stride);
  Value down = emit.createOrFold<arith::MinSIOp>(reach, zero);
  Value up = emit.createOrFold<arith::MaxSIOp>(reach, zero);
  Value none = emit.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sle, size, zero);
  return {emit.createOrFold<arith::AddIOp>(span[Lowest], down),
          emit.createOrFold<arith::AddIOp>(span[Highest], up),
          emit.createOrFold<arith::OrIOp>(span[IsEmpty], none)};
}

SmallVector<Value> spanOf(Emitter &emit, Value buffer) {
  Value no = arith::ConstantIntOp::create(emit, 0, 1);
  if (isa<UnrankedMemRefType>(buffer.getType())) {
    lower::AnyRank layout(emit, LLVMTypeConverter(emit.getContext()), buffer);
    Value offset = layout.offset();
    return lower::repeat(emit, layout.rank(), {offset, offset, no},
                         [&](Value dimension, ValueRange span) {
                           Value size = layout.size(dimension);
                           return extend(emit, span, size, layout.stride(dimension));
                         });
  }
  const auto word = [&](OpFoldResult number) {
    return emit.createOrFold<arith::IndexCastOp>(
        emit.getI64Type(), getValueOrCreateConstantIndexOp(emit, emit.getLoc(), number));
  };
  auto layout = memref::ExtractStridedMetadataOp::create(emit, buffer);
  Value offset = word(layout.getConstifiedMixedOffset());
  SmallVector<Value> span = {offset, offset, no};
  for (auto [size, stride] :
       llvm::zip_equal(layout.getConstifiedMixedSizes(), layout.getConstifiedMixedStrides())) {
    Value count = word(size);
    span = extend(emit, span, count, word(stride));
  }
  return span;
}

} // namespace

bool isInWorkgroupMemory(Type type) { return isIn(type, gpu::AddressSpace::Workgroup, 3); }
bool isInPrivateMemory(Type type) { return isIn(type, gpu::AddressSpace::Private, 5); }

bool namesWorkgroupMemory(Value value) {
  Operation *op = value.getDefiningOp();
  return op && isa<memref::MemRefDialect>(op->getDialect()) && op->getNumRegions() == 0 &&
         isInWorkgroupMemory(value.getType());
}

void sinkInto(gpu::LaunchOp launch, function_ref<bool(Value)> belongsInside) {
  Region &body = launch.getBody();
  for (bool changed = true; std::exchange(changed, false);) {
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(body, captured);
    for (Value value : llvm::make_filter_range(captured, belongsInside)) {
      Operation *copy = OpBuilder::atBlockBegin(&body.front()).clone(*value.getDefiningOp());
      replaceAllUsesInRegionWith(value, copy->getResult(cast<OpResult>(value).getResultNumber()),
                                 body);
      changed = true;
    }
  }
}

ByteRange byteRangeOf(Emitter &emit, Value buffer) {
  const SmallVector<Value> span = spanOf(emit, buffer);
  Value address = arith::IndexCastOp::create(
      emit, emit.getI64Type(), memref::ExtractAlignedPointerAsIndexOp::create(emit, buffer));
  Value aligned = LLVM::IntToPtrOp::create(emit, emit.pointerType(), address);
  Value bytes =
      arith::ConstantIntOp::create(emit, lower::storageSize(getElementTypeOrSelf(buffer)), 64);
  Value begin = emit.advance(aligned, emit.createOrFold<arith::MulIOp>(span[Lowest], bytes));
  Value last = emit.advance(aligned, emit.createOrFold<arith::MulIOp>(span[Highest], bytes));
  return {aligned, begin,
          LLVM::SelectOp::create(emit, span[IsEmpty], begin, emit.advance(last, bytes))};
}

} // namespace rt::device
