// exp and the functions that are built on it.
#include "compiler/math/coefficients.h"
#include "compiler/math/float_functions.h"

#include <numbers>

namespace rt::numerics::f32 {
namespace {

using namespace coefficients;
using std::numbers::ln2;
using std::numbers::log2e;

/// x = n ln 2 + rest.
struct Octave {
  /// n plus a bias, in the low bits of an integer.
  Expr exponent;
  Expr rest;
};

Octave reduceToOctave(Expr x, int bias) {
  // Short enough that its product with n is exact.
  constexpr double kLn2High = 0x1.62e4p-1;
  Expr shifted = mulAdd(x, log2e, kRounder + bias);
  Expr n = shifted - (kRounder + bias);
  return {shifted.bits(), mulAdd(n, kLn2High - ln2, mulAdd(n, -kLn2High, x))};
}

constexpr int kBias = 127;

Expr powerOfTwo(Expr biasedExponent) { return (biasedExponent << 23).bitsAsFloat(); }

/// x * 2^n, given n + 2 * kBias. Two factors reach the subnormals and infinity. At the lowest n
/// both are zero, so that exp(-inf) never takes a CPU's slow path for underflow.
Expr scale(Expr x, Expr exponent) {
  Expr half = (exponent >> 1) << 23;
  return x * half.bitsAsFloat() * ((exponent << 23) - half).bitsAsFloat();
}

Expr expm1InOctave(Expr x) { return mulAdd(x * x, polynomial(x, kExpm1), x); }

} // namespace

Expr wideExp(Expr x) {
  constexpr double kRounderWithBias = kWideRounder + 1023;
  x = atMost(atLeast(x, -120), 120);
  Expr shifted = mulAdd(x, log2e, kRounderWithBias);
  Expr rest = mulAdd(shifted - kRounderWithBias, -ln2, x);
  Expr growth = mulAdd(rest * rest, polynomial(rest, kWideExp), rest);
  Expr power = (shifted.bits() << 52).bitsAsFloat();
  return mulAdd(growth, power, power);
}

Expr exp(Expr x) {
  auto [exponent, rest] = reduceToOctave(atMost(atLeast(x, -176), 89), 2 * kBias);
  return scale(mulAdd(polynomial(rest, kExp), rest, 1), exponent);
}

Expr exp2(Expr x) {
  x = atMost(atLeast(x, -2 * kBias), 129);
  Expr shifted = x + (kRounder + 2 * kBias);
  Expr rest = x - (shifted - (kRounder + 2 * kBias));
  return scale(mulAdd(polynomial(rest, kExp2), rest, 1), shifted.bits());
}

Expr expm1(Expr x) {
  // Half the result is computed, since 2^128 is no f32.
  auto [exponent, rest] = reduceToOctave(atMost(atLeast(x, -20), 89), kBias - 1);
  Expr power = powerOfTwo(exponent);
  Expr half = mulAdd(expm1InOctave(rest), power, power - 0.5);
  return select(abs(x) < 0x1p-24, x, half + half);
}

Expr sinh(Expr x) {
  Expr growth = wideExp(x.toF64());
  return select(abs(x) < 0x1p-12, x, ((growth - 1 / growth) * 0.5).toF32());
}

Expr cosh(Expr x) {
  Expr growth = wideExp(x.toF64());
  return ((growth + 1 / growth) * 0.5).toF32();
}

Expr tanh(Expr x) {
  Expr magnitude = atMost(abs(x), 10);
  auto [exponent, rest] = reduceToOctave(magnitude + magnitude, kBias);
  Expr power = powerOfTwo(exponent);
  Expr growth = mulAdd(expm1InOctave(rest), power, power - 1);
  return copySign(growth / (growth + 2), x);
}

Expr erf(Expr x) {
  Expr magnitude = atMost(abs(x), 4);
  Expr near = mulAdd(polynomial(magnitude * magnitude, kErfNear), magnitude, magnitude);
  Expr root = polynomial(magnitude - 1, kErfFar);
  Expr square = root * root;
  return copySign(select(magnitude < 1, near, mulAdd(-square, square, 1)), x);
}

Expr erfc(Expr x) {
  Expr magnitude = atMost(abs(x), 10.5).toF64();
  Expr t = 2.5 / (magnitude + 2.5);
  Expr tail = (wideExp(-magnitude * magnitude) * t * polynomial(t, kWideErfc)).toF32();
  return select(x < 0, 2 - tail, tail);
}

} // namespace rt::numerics::f32
