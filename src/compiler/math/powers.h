// Powers whose exponent is an integer or a constant.
#pragma once

#include "compiler/math/expression.h"

namespace rt::numerics {

/// base^|exponent| by squaring and multiplying, for any kind of number that has a `one`.
Expr raiseToMagnitude(Expr base, Expr exponent, Expr one,
                      llvm::function_ref<Expr(Expr, Expr)> multiply);

/// math.ipowi. It wraps around, and zero to a negative power is zero.
Expr integerPower(Expr base, Expr exponent);

/// math.fpowi, on an f32 or f64.
Expr floatPower(Expr base, Expr exponent, bool useLibm);

/// math.powf, if the exponent is a constant for which there is a shorter way.
std::optional<Expr> constantPower(Expr base, Expr exponent);

} // namespace rt::numerics
