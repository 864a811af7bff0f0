#include "compiler/lower/emitter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

constexpr int64_t kWordSize = 8;

struct Layout {
  int64_t size = kWordSize;
  int64_t alignment = kWordSize;
};

Layout layoutOfBits(int64_t bits) {
  const auto size = static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8)));
  return {size, std::max<int64_t>(size, 1)};
}

/// LLVM's rules for 64-bit machines. MLIR's default DataLayout differs: it aligns i64 to 4 bytes.
Layout layoutOf(Type type) {
  const auto repeat = [](Layout element, int64_t count) {
    return Layout{element.size * count, element.alignment};
  };
  return TypeSwitch<Type, Layout>(type)
      .Case<IntegerType, FloatType>(
          [](Type scalar) { return layoutOfBits(scalar.getIntOrFloatBitWidth()); })
      .Case([&](ComplexType complex) { return repeat(layoutOf(complex.getElementType()), 2); })
      .Case([&](VectorType vector) {
        Type lane = vector.getElementType();
        const int64_t lanes = vector.getRank() == 0 ? 1 : vector.getShape().back();
        const int64_t bits = lane.isIntOrFloat() ? lane.getIntOrFloatBitWidth() : 8 * kWordSize;
        return repeat(layoutOfBits(lanes * bits), vector.getNumElements() / lanes);
      })
      .Case([&](MemRefType buffer) { return repeat(Layout(), 3 + 2 * buffer.getRank()); })
      .Case([&](UnrankedMemRefType) { return repeat(Layout(), 2); })
      .Case([&](LLVM::LLVMArrayType array) {
        return repeat(layoutOf(array.getElementType()),
                      static_cast<int64_t>(array.getNumElements()));
      })
      .Case([](LLVM::LLVMStructType fields) {
        Layout whole{0, 1};
        for (Type field : fields.getBody()) {
          const Layout part = layoutOf(field);
          const int64_t alignment = fields.isPacked() ? 1 : part.alignment;
          whole.size = llvm::alignToPowerOf2(whole.size, alignment) + part.size;
          whole.alignment = std::max(whole.alignment, alignment);
        }
        whole.size = llvm::alignToPowerOf2(whole.size, whole.alignment);
        return whole;
      })
      .Default([](Type) { return Layout(); });
}

} // namespace

Emitter::Emitter(Location loc, Block *atEndOf) : ImplicitLocOpBuilder(loc, loc.getContext()) {
  setInsertionPointToEnd(atEndOf);
}

Type Emitter::pointerType() { return LLVM::LLVMPointerType::get(getContext()); }

Value Emitter::i32(int32_t value) {
  return LLVM::ConstantOp::create(*this, getI32IntegerAttr(value));
}

Value Emitter::i64(int64_t value) {
  return LLVM::ConstantOp::create(*this, getI64IntegerAttr(value));
}

Value Emitter::null() { return LLVM::ZeroOp::create(*this, pointerType()); }

Value Emitter::compare(LLVM::ICmpPredicate predicate, Value left, Value right) {
  return LLVM::ICmpOp::create(*this, predicate, left, right);
}

Value Emitter::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(*this, pointerType(), getI8Type(), pointer, ValueRange(bytes));
}

Value Emitter::load(Type type, Value pointer, int64_t byteOffset) {
  Value address = byteOffset == 0 ? pointer : advance(pointer, i64(byteOffset));
  return LLVM::LoadOp::create(*this, type, address);
}

void Emitter::store(Value value, Value pointer, int64_t byteOffset) {
  Value address = byteOffset == 0 ? pointer : advance(pointer, i64(byteOffset));
  LLVM::StoreOp::create(*this, value, address);
}

Value Emitter::stackSlot(Type type, int64_t count) {
  return LLVM::AllocaOp::create(*this, pointerType(), type, i64(count),
                                std::max(kWordSize, layoutOf(type).alignment));
}

Value Emitter::spill(Value value) {
  Value slot = stackSlot(value.getType());
  store(value, slot);
  return slot;
}

Value Emitter::convert(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value Emitter::loadHostValue(const LLVMTypeConverter &converter, Type type, Value pointer) {
  if (!type.isInteger(1))
    return convert(load(converter.convertType(type), pointer), type);
  Value zero = LLVM::ConstantOp::create(*this, getI8IntegerAttr(0));
  return convert(compare(LLVM::ICmpPredicate::ne, load(getI8Type(), pointer), zero), type);
}

Value Emitter::toHostValue(const LLVMTypeConverter &converter, Value value) {
  Value converted = convert(value, converter.convertType(value.getType()));
  if (!value.getType().isInteger(1))
    return converted;
  return LLVM::ZExtOp::create(*this, getI8Type(), converted);
}

int64_t storageSize(Type type) { return layoutOf(type).size; }

LLVM::GlobalOp addByteArray(SymbolTable &symbols, Location loc, StringRef name, StringRef bytes) {
  OpBuilder builder(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Internal, name, builder.getStringAttr(bytes));
  symbols.insert(global);
  return global;
}

LLVM::GlobalOp declareEngineData(SymbolTable &symbols, StringRef name) {
  if (auto declared = symbols.lookup<LLVM::GlobalOp>(name))
    return declared;
  OpBuilder builder(symbols.getOp()->getContext());
  auto global = LLVM::GlobalOp::create(
      builder, builder.getUnknownLoc(), LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/true, LLVM::Linkage::External, name, Attribute());
  symbols.insert(global);
  return global;
}

void replace(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

} // namespace rt::lower
