// Our own f32 math functions, on scalars or 1-D vectors. Each stays within 4 ULP over its whole
// range, with or without FMA, and treats NaN, infinities, zeros and subnormals as C does. None has
// a branch, but for the one that huge angles take. Those that are hard to get right in f32
// work in f64.
#pragma once

#include "compiler/math/expression.h"

namespace rt::numerics::f32 {

Expr exp(Expr x);
Expr exp2(Expr x);
Expr expm1(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr erf(Expr x);
Expr erfc(Expr x);

Expr log(Expr x);
Expr log2(Expr x);
Expr log10(Expr x);
Expr log1p(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);
Expr cbrt(Expr x);
Expr pow(Expr x, Expr y);

Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr y, Expr x);

/// e^x from f64 to f64, to 10 digits, over a range just wider than what an f32 can hold.
Expr wideExp(Expr x);

/// Adding one of these to a small f32 or f64 rounds it to an integer, and leaves that integer in
/// the sum's low bits.
inline constexpr double kRounder = 0x1.8p23;
inline constexpr double kWideRounder = 0x1.8p52;

} // namespace rt::numerics::f32
