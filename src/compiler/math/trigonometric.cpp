// sin, cos, tan and their inverses.
#include "compiler/math/coefficients.h"
#include "compiler/math/float_functions.h"
#include "compiler/math/libm.h"

#include <numbers>

namespace rt::numerics::f32 {
namespace {

using namespace coefficients;
using std::numbers::pi;

/// Larger angles go to libm.
constexpr double kLargestAngle = 0x1p16;

/// x = n pi/2 + rest.
struct Quadrant {
  /// n, in the low bits of an integer.
  Expr index;
  Expr rest;
};

/// `rest` is an f64 if `wide`, which needs no FMA.
Quadrant reduceToQuadrant(Expr x, bool wide) {
  // pi/2 in pieces whose products with n are exact, or are fused.
  constexpr std::array kPieces{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
  constexpr std::array kWidePieces{0x1.921fb544p0, 0x1.0b4611a626331p-34};
  Expr shifted = mulAdd(x, 2 / pi, kRounder);
  Expr n = shifted - kRounder;
  if (wide) {
    n = n.toF64();
    x = x.toF64();
  }
  for (double piece : wide ? llvm::ArrayRef(kWidePieces) : llvm::ArrayRef(kPieces))
    x = mulAdd(n, -piece, x);
  return {shifted.bits(), x};
}

/// x + x^3 P(x^2).
Expr oddPolynomial(Expr x, llvm::ArrayRef<double> coefficients) {
  Expr square = x * x;
  return mulAdd(x * square, polynomial(square, coefficients), x);
}

Expr cosInQuadrant(Expr x) {
  Expr square = x * x;
  return mulAdd(square, polynomial(square, kCos), 1);
}

/// sin(x + quarterTurns * pi/2).
Expr shiftedSine(Expr x, int quarterTurns) {
  auto [index, rest] = reduceToQuadrant(x, /*wide=*/!x.builder().hasFma);
  index = index + quarterTurns;
  rest = rest.toF32();
  Expr value = select(equal(index & 1, 0), oddPolynomial(rest, kSin), cosInQuadrant(rest));
  return (value.bits() ^ ((index & 2) << 30)).bitsAsFloat();
}

Expr withLargeAngles(llvm::StringRef name, Expr x, Expr usual) {
  // Other lanes keep their value, so that no result depends on its neighbours.
  Expr large = abs(x) > kLargestAngle;
  return ifAnyLane(large, [&] { return select(large, callLibm(name, x), usual); }, usual);
}

/// asin(|x|) where |x| is at most 1/2, and acos(|x|) / 2 elsewhere.
Expr foldedAsin(Expr magnitude, Expr folded) {
  return oddPolynomial(select(folded, sqrt((1 - magnitude) * 0.5), magnitude), kAsin);
}

/// The angle of a point in the first quadrant.
Expr firstQuadrantAngle(Expr y, Expr x) {
  Expr steep = y > x;
  Expr angle = oddPolynomial(select(steep, x, y) / select(steep, y, x), kAtan);
  return select(steep, pi / 2 - angle, angle);
}

} // namespace

Expr sin(Expr x) { return withLargeAngles("sin", x, select(equal(x, 0), x, shiftedSine(x, 0))); }

Expr cos(Expr x) { return withLargeAngles("cos", x, shiftedSine(x, 1)); }

Expr tan(Expr x) {
  auto [index, rest] = reduceToQuadrant(x, /*wide=*/true);
  Expr sine = oddPolynomial(rest, kSin), cosine = cosInQuadrant(rest);
  Expr even = equal(index & 1, 0);
  Expr ratio = select(even, sine, -cosine) / select(even, cosine, sine);
  return withLargeAngles("tan", x, select(equal(x, 0), x, ratio.toF32()));
}

Expr asin(Expr x) {
  Expr folded = abs(x) > 0.5;
  Expr angle = foldedAsin(abs(x), folded);
  return copySign(select(folded, mulAdd(angle, -2, pi / 2), angle), x);
}

Expr acos(Expr x) {
  Expr folded = abs(x) > 0.5;
  Expr angle = foldedAsin(abs(x), folded);
  Expr twice = angle + angle;
  return select(folded, select(x < 0, pi - twice, twice), pi / 2 - copySign(angle, x));
}

Expr atan(Expr x) { return copySign(firstQuadrantAngle(abs(x), x.constant(1)), x); }

Expr atan2(Expr y, Expr x) {
  Expr angle = firstQuadrantAngle(abs(y), abs(x));
  angle = select(equal(y, 0) & equal(x, 0), 0, angle);
  angle = select(isInfinite(y) & isInfinite(x), pi / 4, angle);
  return copySign(select(hasSignBit(x), pi - angle, angle), y);
}

} // namespace rt::numerics::f32
