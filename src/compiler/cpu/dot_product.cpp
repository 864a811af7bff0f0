#include "compiler/cpu/dot_product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

Value callIntrinsic(Emitter &emit, const Twine &name, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(emit, result, emit.getStringAttr("llvm.x86." + name),
                                       operands)
      .getResult(0);
}

} // namespace

std::optional<DotProduct> DotProduct::match(const Formula &formula, unsigned left,
                                            const CpuModel &cpu) {
  std::optional<std::array<Factor, 2>> factors = formula.factors();
  if (!factors)
    return std::nullopt;
  auto [a, b] = *factors;
  if (a.access != left)
    std::swap(a, b);
  auto with = [&](Kind kind) { return DotProduct(kind, a.isUnsigned, b.isUnsigned); };
  Type sum = formula.accumulatorTypes().front();
  if (sum.isF32() && a.type.isBF16() && b.type.isBF16() && cpu.hasBf16Dot)
    return with(Kind::BFloats);
  if (!sum.isInteger(32))
    return std::nullopt;
  if (a.type.isInteger(8) && b.type.isInteger(8) && cpu.hasByteDot)
    return with(Kind::Bytes);
  auto fitsWord = [](const Factor &factor) {
    return factor.type.isInteger(8) || (factor.type.isInteger(16) && !factor.isUnsigned);
  };
  if (fitsWord(a) && fitsWord(b) && cpu.hasWordDot)
    return with(Kind::Words);
  return std::nullopt;
}

Value DotProduct::widen(Emitter &emit, Value elements, bool isUnsigned) const {
  Type words = withWidth(emit.getI16Type(), widthOf(elements));
  if (kind_ != Kind::Words || elements.getType() == words)
    return elements;
  return isUnsigned ? Value(arith::ExtUIOp::create(emit, words, elements))
                    : arith::ExtSIOp::create(emit, words, elements);
}

Value DotProduct::shift(Emitter &emit, Value bytes) {
  Type type = getElementTypeOrSelf(bytes);
  APInt signs = APInt::getSplat(type.getIntOrFloatBitWidth(), APInt::getSignMask(8));
  return arith::XOrIOp::create(emit, bytes,
                               emit.constant(IntegerAttr::get(type, signs), widthOf(bytes)));
}

Value DotProduct::prepareLeft(Emitter &emit, Value group, int64_t lanes, bool isShifted) const {
  Type element = getElementTypeOrSelf(group);
  Type whole = emit.getIntegerType(this->group() * element.getIntOrFloatBitWidth());
  Value repeated = emit.splat(LLVM::BitcastOp::create(emit, whole, group), lanes);
  if (shiftsLeft() && !isShifted)
    repeated = shift(emit, repeated);
  repeated = LLVM::BitcastOp::create(emit, withWidth(element, lanes * this->group()), repeated);
  return widen(emit, repeated, leftUnsigned_);
}

Value DotProduct::prepareRight(Emitter &emit, Value groups) const {
  return widen(emit, groups, rightUnsigned_);
}

Value DotProduct::accumulate(Emitter &emit, Value sums, Value left, Value right) const {
  Type type = sums.getType();
  int64_t bits = widthOf(sums) * 32;
  if (kind_ == Kind::BFloats)
    return callIntrinsic(emit, "avx512bf16.dpbf16ps." + Twine(bits), type, {sums, left, right});
  if (kind_ == Kind::Bytes) {
    if (rightUnsigned_)
      std::swap(left, right);
    return callIntrinsic(emit, "avx512.vpdpbusd." + Twine(bits), type, {sums, left, right});
  }
  StringRef name = bits == 512   ? "avx512.pmaddw.d.512"
                   : bits == 256 ? "avx2.pmadd.wd"
                                 : "sse2.pmadd.wd";
  return arith::AddIOp::create(emit, sums, callIntrinsic(emit, name, type, {left, right}));
}

} // namespace rt::codegen::cpu
