// sin, cos, tan and their inverses.
#include "compiler/math/coefficients.h"
#include "compiler/math/float_functions.h"
#include "compiler/math/libm.h"

#include <cmath>
#include <numbers>

namespace rt::numerics::f32 {
namespace {

using namespace coefficients;
using std::numbers::pi;

/// Larger angles go to libm, or to a slower reduction where there is none.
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

/// Payne and Hanek's way: of x 2/pi only the remainder by 4 counts, and 96 bits of 2/pi give it.
Quadrant reduceLargeAngle(Expr x, bool wide) {
  // The first 224 bits of 2/pi, the lowest word first.
  constexpr std::array<uint32_t, 8> kWords{0xFE5163AB, 0x3C439041, 0xDB629599, 0xF534DDC0,
                                           0xFC2757D1, 0x4E441529, 0xA2F9836E, 0};
  ExprBuilder &builder = x.builder();
  const auto widen = [&](Expr word) {
    return word.cast<mlir::arith::ExtUIOp>(builder.getI64Type());
  };
  Expr bits = abs(x).bits();
  Expr mantissa = widen((bits & 0x7fffff) | 0x800000);
  Expr skipped = 280 - (bits >> 23);
  const auto word = [&](int position) {
    Expr chosen = bits.constant(kWords[position]);
    for (int whole = 1; whole <= 4; ++whole)
      chosen = select(equal(skipped >> 5, whole), kWords[position + whole], chosen);
    return widen(chosen);
  };
  const auto product = [&](int position) {
    Expr pair = (word(position + 1) << 32) | word(position);
    return mantissa * ((pair >> widen(skipped & 31)) & 0xffffffff);
  };
  // Quarter turns, with 62 bits after the point.
  Expr turns = (product(2) << 32) + product(1) + (product(0) >> 32);
  turns = select(x < 0, 0 - turns, turns);
  Expr fraction = wide ? (turns << 2).toF64() : (turns << 2).toF32();
  return {((turns + 0x1p61) >> 62).cast<mlir::arith::TruncIOp>(builder.getI32Type()),
          fraction * (pi / 2 * 0x1p-64)};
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
Expr shiftedSine(Quadrant angle, int quarterTurns) {
  auto [index, rest] = angle;
  index = index + quarterTurns;
  rest = rest.toF32();
  Expr value = select(equal(index & 1, 0), oddPolynomial(rest, kSin), cosInQuadrant(rest));
  return (value.bits() ^ ((index & 2) << 30)).bitsAsFloat();
}

Expr tangent(Quadrant angle) {
  Expr sine = oddPolynomial(angle.rest, kSin), cosine = cosInQuadrant(angle.rest);
  Expr even = equal(angle.index & 1, 0);
  return (select(even, sine, -cosine) / select(even, cosine, sine)).toF32();
}

/// The function that libm calls `name`, given its values by quadrant.
Expr periodic(llvm::StringRef name, Expr x, bool wide, llvm::function_ref<Expr(Quadrant)> value) {
  Expr usual = value(reduceToQuadrant(x, wide));
  // The odd functions keep a zero's sign.
  if (name != "cos")
    usual = select(equal(x, 0), x, usual);
  // Other lanes keep their value, so that no result depends on its neighbours.
  Expr large = abs(x) > kLargestAngle;
  if (!lacksLibm(x.builder()))
    return ifAnyLane(large, [&] { return select(large, callLibm(name, x), usual); }, usual);
  large = large & (abs(x) < INFINITY);
  return ifAnyLane(
      large, [&] { return select(large, value(reduceLargeAngle(x, wide)), usual); }, usual);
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

Expr sin(Expr x) {
  return periodic("sin", x, /*wide=*/!x.builder().hasFma,
                  [](Quadrant angle) { return shiftedSine(angle, 0); });
}

Expr cos(Expr x) {
  return periodic("cos", x, /*wide=*/!x.builder().hasFma,
                  [](Quadrant angle) { return shiftedSine(angle, 1); });
}

Expr tan(Expr x) { return periodic("tan", x, /*wide=*/true, tangent); }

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
