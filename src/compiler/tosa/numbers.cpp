// TOSA's arithmetic on single numbers.
#include "compiler/tosa/lowering.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

#include <cmath>

using namespace mlir;

namespace rt::from_tosa {

static Value limitOf(Body &body, Type type, unsigned bits, bool isMaximum, bool isUnsigned) {
  unsigned width = type.getIntOrFloatBitWidth();
  APInt limit = isUnsigned
                    ? (isMaximum ? APInt::getMaxValue(bits) : APInt::getZero(bits)).zext(width)
                    : (isMaximum ? APInt::getSignedMaxValue(bits) : APInt::getSignedMinValue(bits))
                          .sext(width);
  return arith::ConstantOp::create(body, body.getIntegerAttr(type, limit));
}

Value number(Body &body, Type type, int64_t value) {
  if (isa<FloatType>(type))
    return real(body, type, static_cast<double>(value));
  if (type.isIndex())
    return arith::ConstantIndexOp::create(body, value);
  APInt bits = APInt(64, value, /*isSigned=*/true).sextOrTrunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(body, body.getIntegerAttr(type, bits));
}

Value real(Body &body, Type type, double value) {
  if (!isa<FloatType>(type))
    return number(body, type, std::llround(value));
  return arith::ConstantOp::create(body, body.getFloatAttr(type, value));
}

Value convert(Body &body, Value value, Type to, bool isUnsigned) {
  Type from = value.getType();
  if (from != to && (from.isIndex() || to.isIndex()))
    return body.createOrFold<arith::IndexCastOp>(to, value);
  if (from != to && isa<FloatType>(from) && isa<FloatType>(to) &&
      from.getIntOrFloatBitWidth() == to.getIntOrFloatBitWidth())
    value = arith::ExtFOp::create(body, body.getF32Type(), value);
  return convertScalarToDtype(body, body.getLoc(), value, to, isUnsigned || from.isInteger(1));
}

Value saturate(Body &body, Value value, Type to, bool isUnsigned) {
  Type wide = value.getType();
  unsigned bits = to.getIntOrFloatBitWidth();
  if (bits >= wide.getIntOrFloatBitWidth())
    return convert(body, value, to);
  value = arith::MaxSIOp::create(body, value, limitOf(body, wide, bits, false, isUnsigned));
  value = arith::MinSIOp::create(body, value, limitOf(body, wide, bits, true, isUnsigned));
  return arith::TruncIOp::create(body, to, value);
}

Value applyScale(Body &body, Value value, Value multiplier, Value shift, bool roundsTwice) {
  auto constant = [&](int64_t integer) { return number(body, value.getType(), integer); };
  shift = body.createOrFold<arith::AndIOp>(shift, constant(63)); // a longer shift would be poison
  Value half = body.createOrFold<arith::ShRUIOp>(
      body.createOrFold<arith::ShLIOp>(constant(1), shift), constant(1));
  if (roundsTwice) {
    Value isNegative = arith::CmpIOp::create(body, arith::CmpIPredicate::slt, value, constant(0));
    Value extra =
        arith::SelectOp::create(body, isNegative, constant(-(1 << 30)), constant(1 << 30));
    Value applies =
        body.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, shift, constant(31));
    half = add(body, half, body.createOrFold<arith::SelectOp>(applies, extra, constant(0)));
  }
  return arith::ShRSIOp::create(body, add(body, multiply(body, value, multiplier), half), shift);
}

Value add(Body &body, Value left, Value right) {
  return isa<FloatType>(left.getType()) ? Value(arith::AddFOp::create(body, left, right))
                                        : body.createOrFold<arith::AddIOp>(left, right);
}

Value multiply(Body &body, Value left, Value right) {
  return isa<FloatType>(left.getType()) ? Value(arith::MulFOp::create(body, left, right))
                                        : body.createOrFold<arith::MulIOp>(left, right);
}

Type accumulatorFor(Type element) {
  bool isNarrowFloat = isa<FloatType>(element) && element.getIntOrFloatBitWidth() < 32;
  return isNarrowFloat ? Float32Type::get(element.getContext()) : element;
}

Extremum::Extremum(const Lowering &lowering, bool isMaximum)
    : isMaximum(isMaximum), isUnsigned(lowering.inputIsUnsigned) {
  auto mode = lowering.op->getAttrOfType<tosa::NanPropagationModeAttr>("nan_mode");
  ignoresNan = mode && mode.getValue() == tosa::NanPropagationMode::IGNORE;
}

Value Extremum::of(Body &body, Value left, Value right) const {
  using enum arith::AtomicRMWKind;
  arith::AtomicRMWKind kind = isUnsigned ? (isMaximum ? maxu : minu) : (isMaximum ? maxs : mins);
  if (isa<FloatType>(left.getType()))
    kind = ignoresNan ? (isMaximum ? maxnumf : minnumf) : (isMaximum ? maximumf : minimumf);
  return arith::getReductionOp(kind, body, body.getLoc(), left, right);
}

Value Extremum::neutral(Body &body, Type type) const {
  if (!isa<FloatType>(type))
    return limitOf(body, type, type.getIntOrFloatBitWidth(), !isMaximum, isUnsigned);
  const llvm::fltSemantics &format = cast<FloatType>(type).getFloatSemantics();
  APFloat value = APFloat::semanticsHasInf(format) ? APFloat::getInf(format, isMaximum)
                                                   : APFloat::getLargest(format, isMaximum);
  return arith::ConstantOp::create(
      body, body.getFloatAttr(type, ignoresNan ? APFloat::getNaN(format) : value));
}

} // namespace rt::from_tosa
