// Leaves arithmetic only in the types that every GPU computes in.
//
//   math.floor %x : f16      ==>  extend to f32, floor, truncate
//   arith.addi %a, %b : i1   ==>  extend to i32, add, truncate
//   memref<8xbf16>           ==>  memref<8xi16>

#include "compiler/device/legalize/steps.h"
#include "compiler/lower/emitter.h"
#include "compiler/math/expression.h"
#include "compiler/math/libm.h"
#include "compiler/settings.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt::legalize {
namespace {

using numerics::Expr;
using numerics::ExprBuilder;

bool isNarrowFloat(Type type) { return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type)); }
bool isBoolean(Type type) { return getElementTypeOrSelf(type).isInteger(1); }

/// An inexact result is made odd, so that rounding it again is as good as rounding once.
Expr roundToOddF32(Expr x) {
  if (!x.elementType().isF64())
    return x.toF32();
  Expr nearest = x.toF32();
  Expr back = nearest.toF64();
  Expr bits = nearest.bits();
  Expr odd = select(abs(back) > abs(x), bits - 1, bits) | 1;
  return select(unequal(back, x) & ~isNan(x), odd, bits).bitsAsFloat();
}

/// Runs `op` on widened operands, and narrows its results again.
void computeWider(Operation *op, bool (*isNarrow)(Type), Type wide, function_ref<Expr(Expr)> widen,
                  function_ref<Expr(Expr, Type)> narrow) {
  ExprBuilder builder(op, /*hasFma=*/false);
  for (OpOperand &operand : op->getOpOperands())
    if (isNarrow(operand.get().getType()))
      operand.set(widen(Expr(builder, operand.get())).value());
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    const Type type = result.getType();
    if (!isNarrow(type) || isa<arith::CmpIOp>(op))
      continue;
    auto vector = dyn_cast<VectorType>(type);
    result.setType(vector ? vector.clone(wide) : wide);
    Value narrowed = narrow(Expr(builder, result), getElementTypeOrSelf(type)).value();
    result.replaceAllUsesExcept(narrowed, narrowed.getDefiningOp());
  }
}

void widenFloats(Operation *op) {
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
    return computeWider(
        op, isNarrowFloat, Float32Type::get(op->getContext()), [](Expr x) { return x.toF32(); },
        [](Expr x, Type type) { return x.to(type); });
  ExprBuilder builder(op, /*hasFma=*/false);
  Expr source(builder, op->getOperand(0));
  const Type target = getElementTypeOrSelf(op->getResult(0));
  if (!source.elementType().isF32() && !target.isF32())
    lower::replace(op, roundToOddF32(source).to(target).value());
}

/// In SPIR-V a boolean is no number.
void widenBooleans(Operation *op) {
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::CmpFOp, arith::ExtUIOp, arith::ExtSIOp,
          arith::TruncIOp, arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return;
  const Type word = IntegerType::get(op->getContext(), 32);
  // Comparisons of either kind give the same for sign-extended operands.
  const bool isSigned =
      isa<arith::CmpIOp, arith::SIToFPOp, arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
          arith::FloorDivSIOp, arith::MinSIOp, arith::MaxSIOp, arith::ShRSIOp>(op);
  computeWider(
      op, isBoolean, word,
      [&](Expr x) {
        return isSigned ? x.cast<arith::ExtSIOp>(word) : x.cast<arith::ExtUIOp>(word);
      },
      [](Expr x, Type type) { return x.cast<arith::TruncIOp>(type); });
}

/// Upstream would multiply in 128 bits.
void multiplyByHalves(Operation *op) {
  ExprBuilder builder(op, /*hasFma=*/false);
  Expr a(builder, op->getOperand(0)), b(builder, op->getOperand(1));
  const auto low = [](Expr x) { return x & 0xffffffff; };
  Expr first = (a >> 32) * low(b) + ((low(a) * low(b)) >> 32);
  Expr second = low(a) * (b >> 32) + low(first);
  Expr high = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
  if (isa<arith::MulSIExtendedOp>(op))
    high = high - select(a < 0, b, 0) - select(b < 0, a, 0);
  lower::replace(op, {(a * b).value(), high.value()});
}

/// Not every driver has SPIR-V's instruction for this.
void addWithCarry(arith::AddUIExtendedOp add) {
  lower::Emitter emit(add);
  auto sum = arith::AddIOp::create(emit, add.getLhs(), add.getRhs());
  auto carry = arith::CmpIOp::create(emit, arith::CmpIPredicate::ult, sum, add.getLhs());
  lower::replace(add, {sum, carry});
}

void storeBooleansAsBytes(ModuleOp module) {
  const Type byte = IntegerType::get(module.getContext(), 8);
  for (auto load : lower::collect<memref::LoadOp>(module)) {
    if (!isBoolean(load.getType()))
      continue;
    ExprBuilder builder(load->getNextNode(), /*hasFma=*/false);
    load.getResult().setType(byte);
    Value bit = Expr(builder, load).cast<arith::TruncIOp>(builder.getI1Type()).value();
    load.getResult().replaceAllUsesExcept(bit, bit.getDefiningOp());
  }
  for (auto store : lower::collect<memref::StoreOp>(module)) {
    ExprBuilder builder(store, /*hasFma=*/false);
    if (isBoolean(store.getValue().getType()))
      store.getValueMutable().set(
          Expr(builder, store.getValue()).cast<arith::ExtUIOp>(byte).value());
  }
  for (auto global : module.getOps<memref::GlobalOp>())
    if (auto bits = dyn_cast_if_present<DenseIntElementsAttr>(global.getInitialValueAttr());
        bits && isBoolean(bits.getType()))
      global.setInitialValueAttr(
          bits.mapValues(byte, [](const APInt &bit) { return bit.zext(8); }));
}

} // namespace

OwningOpRef<ModuleOp> createDeviceModule(Operation *origin) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(origin->getLoc());
  Settings settings;
  settings.strictFp = Settings::of(origin).strictFp;
  settings.cpu.hasFma = true;
  settings.attachTo(*module);
  (*module)->setAttr(numerics::kWithoutLibmAttr, UnitAttr::get(origin->getContext()));
  return module;
}

LogicalResult expandMath(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  addMathStep(passes);
  return passes.run(module);
}

void widenArithmetic(ModuleOp module) {
  module.walk(addWithCarry);
  module.walk([](Operation *op) {
    if (!isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op))
      return;
    const Type operand = getElementTypeOrSelf(op->getOperand(0));
    const Type result = op->getResult(0).getType();
    if (isa<arith::MulUIExtendedOp, arith::MulSIExtendedOp>(op) &&
        (operand.isIndex() || operand.isInteger(64)))
      return multiplyByHalves(op);
    if (isBoolean(operand) || isBoolean(result))
      widenBooleans(op);
    if (isNarrowFloat(operand) || isNarrowFloat(result))
      widenFloats(op);
  });
}

void useStorageTypes(ModuleOp module) {
  storeBooleansAsBytes(module);
  Builder builder(module);
  const Type bits = builder.getI16Type();
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](BFloat16Type) { return bits; });
  replacer.addReplacement([&](MemRefType type) -> Type {
    return isBoolean(type) ? Type(type.clone(builder.getI8Type())) : type;
  });
  replacer.addReplacement([&](FloatAttr number) -> Attribute {
    if (!number.getType().isBF16())
      return number;
    return builder.getIntegerAttr(bits, number.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseElementsAttr numbers) -> Attribute {
    return numbers.getElementType().isBF16() ? numbers.bitcast(bits) : numbers;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace rt::legalize
