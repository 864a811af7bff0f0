// log and the functions that are built on it.
#include "compiler/math/coefficients.h"
#include "compiler/math/float_functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

namespace rt::numerics::f32 {
namespace {

using namespace coefficients;
using std::numbers::ln2;

/// x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
struct Split {
  Expr exponent;
  Expr mantissa;
};

/// For a positive, finite x.
Split split(Expr x) {
  constexpr double kBitsOfRootHalf = 0x3f3504f3;
  Expr subnormal = x < 0x1p-126;
  Expr offset = select(subnormal, x * 0x1p23, x).bits() - kBitsOfRootHalf;
  Expr exponent = offset.apply<mlir::arith::ShRSIOp>(offset.constant(23)).toF32();
  return {select(subnormal, exponent - 23, exponent),
          ((offset & 0x7fffff) + kBitsOfRootHalf).bitsAsFloat()};
}

Expr logOfMantissa(Expr mantissa) {
  Expr excess = mantissa - 1;
  return mulAdd(excess * excess, polynomial(excess, kLog), excess);
}

/// `logarithm` where x is positive and finite, and what any logarithm of x is elsewhere.
Expr withSpecialLogs(Expr x, Expr logarithm) {
  Expr notPositive = select(equal(x, 0), x.constant(-INFINITY), NAN);
  return select(x > 0, select(x < INFINITY, logarithm, x), notPositive);
}

/// From a positive, finite f32 to an f64, to 11 digits.
Expr wideLog(Expr x) {
  auto [exponent, mantissa] = split(x);
  Expr wide = mantissa.toF64();
  Expr ratio = (wide - 1) / (wide + 1);
  return mulAdd(exponent.toF64(), ln2, ratio * polynomial(ratio * ratio, kWideLog));
}

/// Past this, 1 vanishes beside x^2.
constexpr double kLarge = 0x1p12;

/// asinh and acosh: log(2x) for a large x, otherwise log1p(excess).
Expr inverseHyperbolic(Expr x, Expr excess) {
  Expr large = x > kLarge;
  Expr logarithm = log1p(select(large, x - 1, excess));
  return select(large, logarithm + ln2, logarithm);
}

Expr isInteger(Expr x) { return equal(x.apply<mlir::math::TruncOp>(), x); }

} // namespace

Expr log(Expr x) {
  auto [exponent, mantissa] = split(x);
  return withSpecialLogs(x, mulAdd(exponent, ln2, logOfMantissa(mantissa)));
}

Expr log2(Expr x) {
  auto [exponent, mantissa] = split(x);
  return withSpecialLogs(x, mulAdd(logOfMantissa(mantissa), std::numbers::log2e, exponent));
}

// In f64, so that powers of ten come out exact.
Expr log10(Expr x) { return withSpecialLogs(x, (wideLog(x) * std::numbers::log10e).toF32()); }

Expr log1p(Expr x) {
  Expr sum = x + 1;
  Expr lostInSum = (x - (sum - 1)) / sum;
  auto [exponent, mantissa] = split(sum);
  Expr logarithm = mulAdd(exponent, ln2, logOfMantissa(mantissa) + lostInSum);
  return select(equal(x, 0), x, withSpecialLogs(sum, logarithm));
}

Expr asinh(Expr x) {
  Expr magnitude = abs(x);
  Expr square = magnitude * magnitude;
  return copySign(inverseHyperbolic(magnitude, magnitude + square / (1 + sqrt(square + 1))), x);
}

Expr acosh(Expr x) {
  Expr excess = x - 1;
  Expr root = sqrt(mulAdd(excess, excess, excess + excess));
  return select(x < 1, NAN, inverseHyperbolic(x, excess + root));
}

Expr atanh(Expr x) {
  Expr magnitude = abs(x);
  Expr twice = magnitude + magnitude;
  Expr excess =
      select(magnitude < 0.5, twice + twice * magnitude / (1 - magnitude), twice / (1 - magnitude));
  return copySign(log1p(excess) * 0.5, x);
}

Expr cbrt(Expr x) {
  Expr magnitude = abs(x);
  Expr root = wideExp(wideLog(magnitude) * (1.0 / 3)).toF32();
  return select((magnitude > 0) & (magnitude < INFINITY), copySign(root, x), x);
}

Expr pow(Expr x, Expr y) {
  Expr magnitude = abs(x);
  Expr ordinary = (magnitude > 0) & (magnitude < INFINITY);
  Expr extremeLog = select(equal(x, 0), -INFINITY, magnitude);
  Expr logarithm = select(ordinary, wideLog(magnitude), extremeLog.toF64());
  Expr power = wideExp(logarithm * y.toF64()).toF32();
  power = select(equal(magnitude, 1) & isInfinite(y), 1, power);

  Expr whole = isInteger(y);
  Expr odd = whole & ~isInteger(y * 0.5);
  power = select(odd, copySign(power, x), power);
  power = select(ordinary & (x < 0) & ~whole, NAN, power);
  return select(equal(x, 1) | equal(y, 0), 1, power);
}

} // namespace rt::numerics::f32
