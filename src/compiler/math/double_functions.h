// libm's functions on f64 scalars, for GPUs, which have FMA but no libm. The real ones stay within
// 4 ULP over their whole range, and treat NaN, infinities, zeros and subnormals as C does.
#pragma once

#include "compiler/math/expression.h"

#include <array>

namespace rt::numerics::f64 {

/// By libm's names. A complex operand is two, its real and its imaginary part.
Expr realFunction(llvm::StringRef name, llvm::ArrayRef<Expr> operands);
std::pair<Expr, Expr> complexFunction(llvm::StringRef name, llvm::ArrayRef<Expr> operands);

/// A number of twice the precision, as a sum whose second term is far smaller than its first.
struct Wide {
  Expr high, low;
};

Wide exactSum(Expr a, Expr b);
Wide exactProduct(Expr a, Expr b);
Wide operator+(Wide a, Wide b);
Wide operator*(Wide a, Wide b);
Wide wideConstant(Expr like, double high, double low);

/// e^x times 2^`doublings`, which does not overflow before it is scaled.
Expr scaledExp(Wide x, int doublings);
Expr exp(Expr x);
Expr expm1(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
/// To 64 bits, for a positive, finite x.
Wide wideLog(Expr x);
Expr log(Expr x);
Expr hypot(Expr x, Expr y);
/// A power of two that brings a finite `magnitude` to where its square is a normal number.
Expr scaleForSquaring(Expr magnitude);

struct SineAndCosine {
  Expr sine, cosine;
};
SineAndCosine sincos(Expr x);
Expr atan2(Expr y, Expr x);

/// The first coefficients of a power series.
template <size_t Count>
constexpr std::array<double, Count> series(double (*term)(int)) {
  std::array<double, Count> terms{};
  for (size_t k = 0; k < Count; ++k)
    terms[k] = term(static_cast<int>(k));
  return terms;
}

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
constexpr double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

} // namespace rt::numerics::f64
