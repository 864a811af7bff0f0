#include "compiler/math/powers.h"

#include "compiler/math/libm.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace mlir;

namespace rt::numerics {
namespace {

Expr times(Expr a, Expr b) { return a * b; }
Expr isOdd(Expr x) { return unequal(x & 1, 0); }

Expr raiseToConstant(Expr base, uint64_t exponent, Expr one,
                     function_ref<Expr(Expr, Expr)> multiply) {
  if (exponent < 2)
    return exponent == 0 ? one : base;
  Expr half = raiseToConstant(base, exponent / 2, one, multiply);
  Expr square = multiply(half, half);
  return exponent % 2 == 0 ? square : multiply(square, base);
}

/// The powers that are no less exact for being computed in the base's own type.
std::optional<Expr> shortPower(Expr base, double exponent) {
  if (exponent == -1)
    return 1 / base;
  if (exponent == 0 || exponent == 1 || exponent == 2 ||
      (exponent == 3 && base.elementType().isF32()))
    return raiseToConstant(base, static_cast<uint64_t>(exponent), base.constant(1), times);
  return std::nullopt;
}

} // namespace

Expr raiseToMagnitude(Expr base, Expr exponent, Expr one, function_ref<Expr(Expr, Expr)> multiply) {
  if (std::optional<double> constant = exponent.constantValue())
    return raiseToConstant(base, static_cast<uint64_t>(std::abs(*constant)), one, multiply);

  ExprBuilder &builder = base.builder();
  // Shifting an i1 by one would be poison.
  if (exponent.elementType().isInteger(1))
    return select(exponent, base, one);
  SmallVector<Value> start{one.value(), base.value(), abs(exponent).value()};
  auto loop = scf::WhileOp::create(
      builder, TypeRange(ValueRange(start)), start,
      [&](OpBuilder &, Location, ValueRange state) {
        Expr unfinished = anyLane(unequal(Expr(builder, state[2]), 0));
        scf::ConditionOp::create(builder, unfinished.value(), state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        Expr product(builder, state[0]), square(builder, state[1]), bits(builder, state[2]);
        product = select(isOdd(bits), multiply(product, square), product);
        scf::YieldOp::create(builder, ValueRange{product.value(), multiply(square, square).value(),
                                                 (bits >> 1).value()});
      });
  return {builder, loop.getResult(0)};
}

Expr integerPower(Expr base, Expr exponent) {
  Expr power = raiseToMagnitude(base, exponent, base.constant(1), times);
  return select((exponent < 0) & unequal(base, 1) & unequal(base, -1), 0, power);
}

Expr floatPower(Expr base, Expr exponent, bool useLibm) {
  if (std::optional<double> constant = exponent.constantValue(); constant && !useLibm)
    if (std::optional<Expr> power = shortPower(base, *constant))
      return *power;
  if (useLibm || base.elementType().isF64()) {
    // A large exponent loses its parity as an f64.
    Expr power = callLibm("pow", {abs(base), exponent.toF64()});
    return select(isOdd(exponent), copySign(power, base), power);
  }
  Expr wide = base.toF64();
  Expr power = raiseToMagnitude(wide, exponent, wide.constant(1), times);
  return select(exponent < 0, 1 / power, power).toF32();
}

std::optional<Expr> constantPower(Expr base, Expr exponent) {
  std::optional<double> constant = exponent.constantValue();
  if (!constant)
    return std::nullopt;
  if (std::optional<Expr> power = shortPower(base, *constant))
    return power;
  // Unlike sqrt, pow ignores the sign of a zero or an infinity.
  auto root = [&] { return select(isInfinite(base), INFINITY, abs(sqrt(base))); };
  if (*constant == 0.5)
    return root();
  if (!base.elementType().isF32())
    return std::nullopt;
  if (*constant == -0.5)
    return 1 / root();
  if (*constant != std::trunc(*constant) || std::abs(*constant) > 64)
    return std::nullopt;
  Expr wide = base.toF64();
  Expr power = raiseToMagnitude(wide, exponent, wide.constant(1), times);
  return (*constant < 0 ? 1 / power : power).toF32();
}

} // namespace rt::numerics
