// TOSA's elementwise ops, with casts, rescales and tables.
#include "compiler/tosa/lowering.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace rt::from_tosa {
namespace {

using Formula = std::function<Value(Body &, ValueRange)>;

/// One of `Float` and `Integer`, by the elements' type. Null for the kind that has `void`.
template <typename Float, typename Integer = void>
Formula plain(bool isFloat) {
  auto of = []<typename Op>(Op *) -> Formula {
    if constexpr (std::is_void_v<Op>)
      return nullptr;
    else
      return [](Body &body, ValueRange x) -> Value {
        return Op::create(body, x[0].getType(), x.drop_back(), ArrayRef<NamedAttribute>());
      };
  };
  return isFloat ? of(static_cast<Float *>(nullptr)) : of(static_cast<Integer *>(nullptr));
}

Formula comparison(arith::CmpFPredicate reals, arith::CmpIPredicate integers) {
  return [=](Body &body, ValueRange x) -> Value {
    if (isa<FloatType>(x[0].getType()))
      return arith::CmpFOp::create(body, reals, x[0], x[1]);
    return arith::CmpIOp::create(body, integers, x[0], x[1]);
  };
}

/// TOSA leaves a longer shift unpredictable, but it must not be poison.
Value shiftAmount(Body &body, Value amount) {
  Type type = amount.getType();
  return arith::MinUIOp::create(body, amount, number(body, type, type.getIntOrFloatBitWidth() - 1));
}

template <typename Shift>
Value shifted(Body &body, ValueRange x) {
  return Shift::create(body, x[0], shiftAmount(body, x[1]));
}

Value shiftedAndRounded(Body &body, ValueRange x) {
  Value amount = shiftAmount(body, x[1]), one = number(body, x[0].getType(), 1);
  Value lastLost = arith::ShRUIOp::create(body, arith::ShLIOp::create(body, x[0], one), amount);
  return add(body, arith::ShRSIOp::create(body, x[0], amount),
             arith::AndIOp::create(body, lastLost, one));
}

Value inverted(Body &body, ValueRange x) {
  return arith::XOrIOp::create(body, x[0], number(body, x[0].getType(), -1));
}

Value reciprocal(Body &body, ValueRange x) {
  return arith::DivFOp::create(body, number(body, x[0].getType(), 1), x[0]);
}

Value sigmoid(Body &body, ValueRange x) {
  Value wide = convert(body, x[0], accumulatorFor(x[0].getType()));
  Value power = math::ExpOp::create(body, arith::NegFOp::create(body, wide));
  Value sum = add(body, power, number(body, wide.getType(), 1));
  return convert(body, reciprocal(body, sum), x[0].getType());
}

/// Rounds ties to even, and saturates. A NaN becomes the lowest value.
Value roundToInteger(Body &body, Value value, Type to, bool isUnsigned) {
  auto type = cast<FloatType>(accumulatorFor(value.getType()));
  unsigned width = to.getIntOrFloatBitWidth();
  int bits = static_cast<int>(width) - (isUnsigned ? 0 : 1);
  int lostBits = std::max(0, bits - static_cast<int>(type.getFPMantissaWidth()));
  Value highest = real(body, type, std::ldexp(1, bits) - std::ldexp(1, lostBits));
  Value lowest = real(body, type, isUnsigned ? 0 : -std::ldexp(1, bits));
  Value rounded = math::RoundEvenOp::create(body, convert(body, value, type));
  Value clamped =
      arith::MinNumFOp::create(body, arith::MaxNumFOp::create(body, rounded, lowest), highest);
  Value integer = convert(body, clamped, to, isUnsigned);
  if (lostBits == 0)
    return integer;
  Value largest =
      arith::ConstantOp::create(body, body.getIntegerAttr(to, APInt::getLowBitsSet(width, bits)));
  return arith::SelectOp::create(
      body, arith::CmpFOp::create(body, arith::CmpFPredicate::OGT, rounded, highest), largest,
      integer);
}

Formula castFormula(const Lowering &lowering) {
  return [&lowering](Body &body, ValueRange x) {
    Type from = x[0].getType(), to = lowering.resultElement();
    if (to.isInteger(1))
      return comparison(arith::CmpFPredicate::UNE,
                        arith::CmpIPredicate::ne)(body, {x[0], number(body, from, 0)});
    if (isa<FloatType>(from) && !isa<FloatType>(to))
      return roundToInteger(body, x[0], to, lowering.resultIsUnsigned);
    return convert(body, x[0], to, lowering.inputIsUnsigned);
  };
}

Formula clampFormula(Lowering &lowering, tosa::ClampOp op) {
  Type type = lowering.resultElement();
  auto bound = [&](Attribute value) {
    return convert(lowering, arith::ConstantOp::create(lowering, cast<TypedAttr>(value)), type);
  };
  return [&lowering, lowest = bound(op.getMinVal()),
          highest = bound(op.getMaxVal())](Body &body, ValueRange x) {
    Value raised = Extremum(lowering, /*isMaximum=*/true).of(body, x[0], lowest);
    return Extremum(lowering, /*isMaximum=*/false).of(body, raised, highest);
  };
}

Formula productFormula(Lowering &lowering) {
  return [&lowering, shift = lowering.scalar(2)](Body &body, ValueRange x) {
    Type result = lowering.resultElement();
    bool shifts = !isa<FloatType>(result) && !isZeroInteger(shift);
    Type type = shifts ? body.getI64Type() : result;
    Value left = convert(body, x[0], type, lowering.inputIsUnsigned);
    Value right = convert(body, x[1], type, lowering.inputIsUnsigned);
    if (!shifts)
      return multiply(body, left, right);
    return convert(body, applyScale(body, left, right, convert(body, shift, type)), result);
  };
}

Formula negationFormula(Lowering &lowering) {
  Type type = lowering.resultElement();
  if (isa<FloatType>(type))
    return plain<arith::NegFOp>(/*isFloat=*/true);
  Type wide = lowering.getIntegerType(type.getIntOrFloatBitWidth() < 32 ? 32 : 64);
  bool isUnsigned = lowering.inputIsUnsigned;
  Value zeroPoints = add(lowering, convert(lowering, lowering.scalar(1), wide, isUnsigned),
                         convert(lowering, lowering.scalar(2), wide, isUnsigned));
  return [=](Body &body, ValueRange x) {
    Value negated = arith::SubIOp::create(body, zeroPoints, convert(body, x[0], wide, isUnsigned));
    return saturate(body, negated, type, isUnsigned);
  };
}

/// The elements are a value, its multiplier and its shift.
Value scaled(Body &body, Value value, ValueRange x, tosa::RoundingMode mode) {
  return applyScale(body, value, convert(body, x[1], value.getType()),
                    convert(body, x[2], value.getType()), mode == tosa::RoundingMode::DOUBLE_ROUND);
}

Formula rescaleFormula(Lowering &lowering, tosa::RescaleOp op) {
  Type wide = lowering.getI64Type(), result = lowering.resultElement();
  bool fromUnsigned = op.getInputUnsigned() || lowering.inputIsUnsigned;
  bool toUnsigned = op.getOutputUnsigned() || lowering.resultIsUnsigned;
  Value inputZero = convert(lowering, lowering.scalar(3), wide, fromUnsigned);
  Value resultZero = convert(lowering, lowering.scalar(4), wide, toUnsigned);
  return [=, mode = op.getRoundingMode()](Body &body, ValueRange x) {
    Value value = arith::SubIOp::create(body, convert(body, x[0], wide, fromUnsigned), inputZero);
    return saturate(body, add(body, scaled(body, value, x, mode), resultZero), result, toUnsigned);
  };
}

Formula tableFormula(Lowering &lowering) {
  return [table = lowering.input(1), result = lowering.resultElement()](Body &body, ValueRange x) {
    Type wide = body.getI32Type();
    auto entry = [&](Value position, int64_t offset) {
      Value index =
          convert(body, add(body, position, number(body, wide, offset)), body.getIndexType());
      return convert(body, tensor::ExtractOp::create(body, table, index), result);
    };
    Value value = convert(body, x[0], wide);
    if (x[0].getType().isInteger(8))
      return entry(value, 128);
    // The low seven bits interpolate between two entries.
    Value position = arith::ShRSIOp::create(body, value, number(body, wide, 7));
    Value fraction =
        convert(body, arith::AndIOp::create(body, value, number(body, wide, 127)), result);
    Value base = entry(position, 256);
    Value slope = arith::SubIOp::create(body, entry(position, 257), base);
    return add(body, multiply(body, base, number(body, result, 128)),
               multiply(body, slope, fraction));
  };
}

Formula formulaOf(Lowering &lowering) {
  using arith::CmpFPredicate, arith::CmpIPredicate;
  Operation *op = lowering.op;
  bool isFloat = isa<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
  bool isUnsigned = lowering.inputIsUnsigned;
  auto is = [](const Formula &formula) { return [formula](Operation *) { return formula; }; };
  auto onFloats = [&](const Formula &formula) { return is(isFloat ? formula : nullptr); };
  auto onIntegers = [&](const Formula &formula) { return is(isFloat ? nullptr : formula); };
  return llvm::TypeSwitch<Operation *, Formula>(op)
      .Case<tosa::AddOp>(is(plain<arith::AddFOp, arith::AddIOp>(isFloat)))
      .Case<tosa::SubOp>(is(plain<arith::SubFOp, arith::SubIOp>(isFloat)))
      .Case<tosa::AbsOp>(is(isUnsigned ? [](Body &, ValueRange x) { return x[0]; }
                                       : plain<math::AbsFOp, math::AbsIOp>(isFloat)))
      .Case<tosa::IntDivOp>(is(plain<void, arith::DivSIOp>(isFloat)))
      .Case<tosa::ClzOp>(is(plain<void, math::CountLeadingZerosOp>(isFloat)))
      .Case<tosa::BitwiseAndOp, tosa::LogicalAndOp>(is(plain<void, arith::AndIOp>(isFloat)))
      .Case<tosa::BitwiseOrOp, tosa::LogicalOrOp>(is(plain<void, arith::OrIOp>(isFloat)))
      .Case<tosa::BitwiseXorOp, tosa::LogicalXorOp>(is(plain<void, arith::XOrIOp>(isFloat)))
      .Case<tosa::BitwiseNotOp, tosa::LogicalNotOp>(onIntegers(inverted))
      .Case<tosa::LogicalLeftShiftOp>(onIntegers(shifted<arith::ShLIOp>))
      .Case<tosa::LogicalRightShiftOp>(onIntegers(shifted<arith::ShRUIOp>))
      .Case([&](tosa::ArithmeticRightShiftOp shift) {
        return onIntegers(shift.getRound() ? shiftedAndRounded : shifted<arith::ShRSIOp>)(op);
      })
      .Case<tosa::CeilOp>(is(plain<math::CeilOp>(isFloat)))
      .Case<tosa::FloorOp>(is(plain<math::FloorOp>(isFloat)))
      .Case<tosa::ExpOp>(is(plain<math::ExpOp>(isFloat)))
      .Case<tosa::LogOp>(is(plain<math::LogOp>(isFloat)))
      .Case<tosa::SinOp>(is(plain<math::SinOp>(isFloat)))
      .Case<tosa::CosOp>(is(plain<math::CosOp>(isFloat)))
      .Case<tosa::TanhOp>(is(plain<math::TanhOp>(isFloat)))
      .Case<tosa::ErfOp>(is(plain<math::ErfOp>(isFloat)))
      .Case<tosa::RsqrtOp>(is(plain<math::RsqrtOp>(isFloat)))
      .Case<tosa::PowOp>(is(plain<math::PowFOp>(isFloat)))
      .Case<tosa::ReciprocalOp>(onFloats(reciprocal))
      .Case<tosa::SigmoidOp>(onFloats(sigmoid))
      .Case<tosa::EqualOp>(is(comparison(CmpFPredicate::OEQ, CmpIPredicate::eq)))
      .Case<tosa::GreaterOp>(
          is(comparison(CmpFPredicate::OGT, isUnsigned ? CmpIPredicate::ugt : CmpIPredicate::sgt)))
      .Case<tosa::GreaterEqualOp>(
          is(comparison(CmpFPredicate::OGE, isUnsigned ? CmpIPredicate::uge : CmpIPredicate::sge)))
      .Case<tosa::MaximumOp, tosa::MinimumOp>(is([&lowering](Body &body, ValueRange x) {
        return Extremum(lowering, isa<tosa::MaximumOp>(lowering.op)).of(body, x[0], x[1]);
      }))
      .Case<tosa::SelectOp>(is([](Body &body, ValueRange x) -> Value {
        return arith::SelectOp::create(body, x[0], x[1], x[2]);
      }))
      .Case([](tosa::ApplyScaleOp scale) {
        return [mode = scale.getRoundingMode()](Body &body, ValueRange x) {
          Value value = convert(body, x[0], body.getI64Type());
          return convert(body, scaled(body, value, x, mode), x.back().getType());
        };
      })
      .Case([&](tosa::CastOp) { return castFormula(lowering); })
      .Case([&](tosa::ClampOp clamp) { return clampFormula(lowering, clamp); })
      .Case([&](tosa::MulOp) { return productFormula(lowering); })
      .Case([&](tosa::NegateOp) { return negationFormula(lowering); })
      .Case([&](tosa::RescaleOp rescale) { return rescaleFormula(lowering, rescale); })
      .Case([&](tosa::TableOp) { return onIntegers(tableFormula(lowering))(op); })
      .Default(is(nullptr));
}

/// How many of the first operands are read element by element.
unsigned elementOperandCount(Operation *op) {
  if (isa<tosa::NegateOp, tosa::TableOp>(op))
    return 1;
  if (isa<tosa::MulOp>(op))
    return 2;
  return isa<tosa::RescaleOp>(op) ? 3 : op->getNumOperands();
}

Size broadcastSize(Lowering &lowering, Size left, Size right) {
  if (left == right || isOneInteger(right) || (isa<Attribute>(left) && !isOneInteger(left)))
    return left;
  if (isOneInteger(left) || isa<Attribute>(right))
    return right;
  Value isUnit = arith::CmpIOp::create(lowering, arith::CmpIPredicate::eq, cast<Value>(left),
                                       number(lowering, lowering.getIndexType(), 1));
  return arith::SelectOp::create(lowering, isUnit, cast<Value>(right), cast<Value>(left))
      .getResult();
}

} // namespace

Results lowerElementwise(Lowering &lowering) {
  Formula formula = lowering.op->getNumOperands() > 0 ? formulaOf(lowering) : nullptr;
  if (!formula)
    return {};
  auto tensors = llvm::map_to_vector(llvm::seq(elementOperandCount(lowering.op)),
                                     [&](unsigned index) { return lowering.input(index); });
  Sizes sizes = lowering.sizesOf(tensors[0]);
  if (auto rescale = dyn_cast<tosa::RescaleOp>(lowering.op)) {
    if (!rescale.getPerChannel() || sizes.empty())
      tensors = {tensors[0], lowering.scalar(1), lowering.scalar(2)};
  } else {
    for (Value tensor : llvm::drop_begin(tensors)) {
      Sizes others = lowering.sizesOf(tensor);
      if (others.size() != sizes.size())
        return {};
      for (auto [size, other] : llvm::zip_equal(sizes, others))
        size = broadcastSize(lowering, size, other);
    }
  }
  auto inputs = llvm::map_to_vector(tensors, [&](Value input) {
    return isa<TensorType>(input.getType()) ? lowering.broadcast(input, sizes)
                                            : Mapped::scalar(input, sizes.size());
  });
  return {lowering.generate(sizes, lowering.resultElement(), inputs, formula)};
}

} // namespace rt::from_tosa
