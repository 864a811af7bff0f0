#include "compiler/device/arguments.h"

#include "artifact/abi.h"
#include "compiler/device/buffers.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::device {
namespace {

constexpr unsigned kGlobalSpace = 1;
/// Devices take a kilobyte of arguments at the least.
constexpr int64_t kMaxVectorLanes = 64;

/// Null if the type has no form as one argument.
Type carrierOf(Type scalar) {
  if (scalar.isF32() || scalar.isF64())
    return scalar;
  if (scalar.isIndex())
    return IntegerType::get(scalar.getContext(), 64);
  if (!scalar.isSignlessIntOrFloat() || scalar.getIntOrFloatBitWidth() > 64)
    return nullptr;
  return IntegerType::get(scalar.getContext(), scalar.getIntOrFloatBitWidth() <= 32 ? 32 : 64);
}

Value toCarrier(Emitter &emit, Value scalar) {
  Type type = scalar.getType();
  Type carrier = carrierOf(type);
  if (type.isIndex())
    return arith::IndexCastOp::create(emit, carrier, scalar);
  if (type != carrier && isa<FloatType>(type))
    scalar =
        arith::BitcastOp::create(emit, emit.getIntegerType(type.getIntOrFloatBitWidth()), scalar);
  return scalar.getType() == carrier ? scalar : arith::ExtUIOp::create(emit, carrier, scalar);
}

Value fromCarrier(Emitter &emit, Type type, Value part) {
  if (type == part.getType())
    return part;
  if (type.isIndex())
    return arith::IndexCastOp::create(emit, type, part);
  Value bits =
      arith::TruncIOp::create(emit, emit.getIntegerType(type.getIntOrFloatBitWidth()), part);
  return isa<FloatType>(type) ? arith::BitcastOp::create(emit, type, bits) : bits;
}

/// The type of a value's scalars, and how many it has.
std::pair<Type, int64_t> scalarsOf(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return {complex.getElementType(), 2};
  if (auto vector = dyn_cast<VectorType>(type); vector && !vector.isScalable())
    return {vector.getElementType(), vector.getNumElements()};
  return {type, 1};
}

SmallVector<Value> splitScalars(Emitter &emit, Value value) {
  if (isa<ComplexType>(value.getType()))
    return {complex::ReOp::create(emit, value), complex::ImOp::create(emit, value)};
  if (isa<VectorType>(value.getType()))
    return vector::ToElementsOp::create(emit, value).getResults();
  return {value};
}

/// The offset, the sizes, and the strides unless they follow from the sizes.
SmallVector<int64_t> layoutNumbersOf(MemRefType type) {
  auto [strides, offset] = type.getStridesAndOffset();
  SmallVector<int64_t> numbers = {offset};
  llvm::append_range(numbers, type.getShape());
  if (!type.getLayout().isIdentity())
    llvm::append_range(numbers, strides);
  return numbers;
}

SmallVector<Value> spillBuffer(Emitter &emit, Value buffer, MemRefType type) {
  const ByteRange range = byteRangeOf(emit, buffer);
  Value argument = emit.stackSlot(emit.getI8Type(), sizeof(abi::BufferArgument));
  emit.store(range.aligned, argument, offsetof(abi::BufferArgument, pointer));
  emit.store(range.begin, argument, offsetof(abi::BufferArgument, begin));
  emit.store(range.end, argument, offsetof(abi::BufferArgument, end));

  SmallVector<Value> parts = {argument};
  auto layout = memref::ExtractStridedMetadataOp::create(emit, buffer);
  for (auto [number, value] : llvm::zip(layoutNumbersOf(type), layout.getResults().drop_front()))
    if (ShapedType::isDynamic(number))
      parts.push_back(emit.spill(toCarrier(emit, value)));
  return parts;
}

Value joinBuffer(Emitter &emit, MemRefType type, ValueRange parts) {
  SmallVector<Value> numbers;
  auto next = std::next(parts.begin());
  for (const int64_t number : layoutNumbersOf(type))
    numbers.push_back(ShapedType::isDynamic(number) ? *next++ : emit.i64(number));

  const Location loc = emit.getLoc();
  MemRefType global =
      MemRefType::Builder(type).setMemorySpace(emit.getI64IntegerAttr(kGlobalSpace));
  auto descriptor =
      MemRefDescriptor::poison(emit, loc, LLVMTypeConverter(emit.getContext()).convertType(global));
  descriptor.setAllocatedPtr(emit, loc, parts.front());
  descriptor.setAlignedPtr(emit, loc, parts.front());
  descriptor.setOffset(emit, loc, numbers.front());
  Value compact = emit.i64(1);
  for (const int64_t dimension : llvm::reverse(llvm::seq(type.getRank()))) {
    Value size = numbers[1 + dimension];
    descriptor.setSize(emit, loc, dimension, size);
    if (!type.getLayout().isIdentity()) {
      descriptor.setStride(emit, loc, dimension, numbers[1 + type.getRank() + dimension]);
      continue;
    }
    descriptor.setStride(emit, loc, dimension, compact);
    compact = LLVM::MulOp::create(emit, compact, size);
  }
  Value buffer = emit.convert(descriptor, global);
  return global == type ? buffer : memref::MemorySpaceCastOp::create(emit, type, buffer);
}

} // namespace

Type deviceAddressType(MLIRContext *context) {
  return LLVM::LLVMPointerType::get(context, kGlobalSpace);
}

bool canBePassed(Type type) {
  if (auto buffer = dyn_cast<MemRefType>(type)) {
    Type scalar = scalarsOf(buffer.getElementType()).first;
    return buffer.isStrided() && scalar.isIntOrIndexOrFloat() && !isInWorkgroupMemory(buffer) &&
           !isInPrivateMemory(buffer);
  }
  auto [scalar, count] = scalarsOf(type);
  return carrierOf(scalar) && count <= kMaxVectorLanes;
}

SmallVector<Type> partTypesOf(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  if (!buffer) {
    auto [scalar, count] = scalarsOf(type);
    return SmallVector<Type>(count, carrierOf(scalar));
  }
  SmallVector<Type> types = {deviceAddressType(type.getContext())};
  types.append(llvm::count(layoutNumbersOf(buffer), ShapedType::kDynamic),
               IntegerType::get(type.getContext(), 64));
  return types;
}

SmallVector<Value> spillParts(Emitter &emit, Value value) {
  if (auto type = dyn_cast<MemRefType>(value.getType()))
    return spillBuffer(emit, value, type);
  return llvm::map_to_vector(splitScalars(emit, value),
                             [&](Value scalar) { return emit.spill(toCarrier(emit, scalar)); });
}

Value joinParts(Emitter &emit, Type type, ValueRange parts) {
  if (auto buffer = dyn_cast<MemRefType>(type))
    return joinBuffer(emit, buffer, parts);
  const SmallVector<Value> scalars = llvm::map_to_vector(
      parts, [&](Value part) { return fromCarrier(emit, scalarsOf(type).first, part); });
  if (isa<ComplexType>(type))
    return complex::CreateOp::create(emit, type, scalars[0], scalars[1]);
  if (isa<VectorType>(type))
    return vector::FromElementsOp::create(emit, type, scalars);
  return scalars.front();
}

} // namespace rt::device
