// Takes buffers from the frame, with byte counts that cannot wrap.
//
//   %b = memref.alloc(%n) : memref<?xf64>
//     ==>  rt.check %fits, "cannot allocate memref<?xf64> with sizes [%d]: ..."(%n)
//          %block = rt.allocate %bytes
//          %b = <a descriptor of %block>
//   memref.dealloc %b  ==>  rt.release <the allocated pointer of %b>

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/messages.h"
#include "compiler/lower/steps.h"
#include "compiler/stages.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Arithmetic on counts, which notes whether any of them has left [0, 2^63).
class Counter {
public:
  explicit Counter(Emitter &emit) : emit_(emit), valid_(arith::ConstantIntOp::create(emit, 1, 1)) {}

  Value constant(int64_t value) { return arith::ConstantIntOp::create(emit_, value, 64); }
  Value valid() const { return valid_; }

  Value watch(Value count) {
    require(arith::CmpIPredicate::sge, count);
    return count;
  }

  Value add(Value left, Value right) {
    return watch(emit_.createOrFold<arith::AddIOp>(left, right));
  }

  Value multiply(Value left, Value right) {
    // A comparison is quicker to compile than a product of 128 bits.
    if (std::optional<int64_t> factor = getConstantIntValue(right); factor > 0) {
      Value fits = emit_.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule, left,
                                                     constant(INT64_MAX / *factor));
      valid_ = emit_.createOrFold<arith::AndIOp>(valid_, fits);
      return emit_.createOrFold<arith::MulIOp>(left, right);
    }
    SmallVector<Value, 2> halves;
    emit_.createOrFold<arith::MulUIExtendedOp>(halves, left, right);
    require(arith::CmpIPredicate::eq, halves[1]);
    return watch(halves[0]);
  }

private:
  void require(arith::CmpIPredicate toZero, Value value) {
    Value holds = emit_.createOrFold<arith::CmpIOp>(toZero, value, constant(0));
    valid_ = emit_.createOrFold<arith::AndIOp>(valid_, holds);
  }

  Emitter &emit_;
  Value valid_;
};

struct Extent {
  SmallVector<Value> sizes;
  SmallVector<Value> strides;
  Value offset;
  Value bytes;
};

/// A stride or an offset that the layout leaves open is chosen so that the buffer is compact.
FailureOr<Extent> measure(Emitter &emit, MemRefType type, ValueRange dynamicSizes) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(strides, offset)))
    return emit.emitError("cannot allocate ") << type << ": its layout is not strided";

  Counter counter(emit);
  Extent extent;
  for (auto [dimension, size] : llvm::enumerate(type.getShape()))
    extent.sizes.push_back(
        ShapedType::isStatic(size)
            ? counter.constant(size)
            : counter.watch(emit.createOrFold<arith::IndexCastOp>(
                  emit.getI64Type(), dynamicSizes[type.getDynamicDimIndex(dimension)])));
  extent.strides.resize(strides.size());
  Value elements = counter.constant(1);
  for (auto [size, fixed, stride] :
       llvm::reverse(llvm::zip(extent.sizes, strides, extent.strides))) {
    const bool compact = type.getLayout().isIdentity() || ShapedType::isDynamic(fixed);
    stride = compact ? elements : counter.watch(counter.constant(fixed));
    Value span = counter.multiply(size, stride);
    elements = compact ? span : counter.add(elements, span);
  }
  extent.offset = counter.constant(ShapedType::isStatic(offset) ? offset : 0);
  extent.bytes = counter.multiply(counter.add(elements, extent.offset),
                                  counter.constant(storageSize(type.getElementType())));

  const SmallVector<StringRef> holes(type.getRank(), "%d");
  ir::CheckOp::create(emit, counter.valid(),
                      "cannot allocate " + escapePercents(debugString(type)) + " with sizes [" +
                          llvm::join(holes, ", ") + "]: a size is negative or too large",
                      extent.sizes);
  return extent;
}

LogicalResult lowerAlloc(memref::AllocOp alloc, const LLVMTypeConverter &converter) {
  Emitter emit(alloc);
  const Location loc = alloc.getLoc();
  const FailureOr<Extent> extent = measure(emit, alloc.getType(), alloc.getDynamicSizes());
  if (failed(extent))
    return failure();
  Type descriptorType = converter.convertType(alloc.getType());
  if (!descriptorType)
    return alloc.emitError("cannot allocate ") << alloc.getType() << ": it has no form in memory";

  // A vector in memory is aligned to its size.
  Type element = alloc.getType().getElementType();
  const uint64_t natural =
      isa<VectorType>(element) ? llvm::bit_floor<uint64_t>(storageSize(element)) : 0;
  IntegerAttr position;
  if (auto result = alloc->getAttrOfType<IntegerAttr>(kResultAttr))
    position = emit.getI64IntegerAttr(result.getValue().getSExtValue());
  Value block =
      ir::AllocateOp::create(emit, emit.pointerType(), extent->bytes,
                             std::max(alloc.getAlignment().value_or(0), natural), position);

  auto descriptor = MemRefDescriptor::poison(emit, loc, descriptorType);
  descriptor.setAllocatedPtr(emit, loc, block);
  descriptor.setAlignedPtr(emit, loc, block);
  descriptor.setOffset(emit, loc, extent->offset);
  for (auto [dimension, size, stride] : llvm::enumerate(extent->sizes, extent->strides)) {
    descriptor.setSize(emit, loc, dimension, size);
    descriptor.setStride(emit, loc, dimension, stride);
  }
  replace(alloc, emit.convert(descriptor, alloc.getType()));
  return success();
}

LogicalResult lowerDealloc(memref::DeallocOp dealloc, const LLVMTypeConverter &converter) {
  Emitter emit(dealloc);
  Type type = dealloc.getMemref().getType();
  Type descriptorType = converter.convertType(type);
  if (!descriptorType)
    return dealloc.emitError("cannot free ") << type << ": it has no form in memory";
  Value descriptor = emit.convert(dealloc.getMemref(), descriptorType);
  Value block =
      isa<MemRefType>(type)
          ? MemRefDescriptor(descriptor).allocatedPtr(emit, emit.getLoc())
          : emit.load(emit.pointerType(),
                      UnrankedMemRefDescriptor(descriptor).memRefDescPtr(emit, emit.getLoc()));
  ir::ReleaseOp::create(emit, block);
  dealloc.erase();
  return success();
}

} // namespace

LogicalResult lowerAllocations(ModuleOp module) {
  const LLVMTypeConverter converter(module.getContext());
  for (auto alloc : collect<memref::AllocOp>(module))
    if (failed(lowerAlloc(alloc, converter)))
      return failure();
  for (auto dealloc : collect<memref::DeallocOp>(module))
    if (failed(lowerDealloc(dealloc, converter)))
      return failure();
  // These stay for rt-bound-stack, but their sizes must not wrap either.
  for (auto alloca : collect<memref::AllocaOp>(module)) {
    Emitter emit(alloca);
    if (failed(measure(emit, alloca.getType(), alloca.getDynamicSizes())))
      return failure();
  }
  return success();
}

} // namespace rt::lower
