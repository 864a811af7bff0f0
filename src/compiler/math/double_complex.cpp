// C's complex functions, from the real ones in f64.
#include "compiler/math/double_functions.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <numbers>

namespace rt::numerics::f64 {
namespace {

using Parts = std::pair<Expr, Expr>;

Expr isFinite(Expr x) { return abs(x) < INFINITY; }
Expr largerOf(Expr re, Expr im) { return atLeast(abs(re), abs(im)); }
Parts either(Expr condition, Parts a, Parts b) {
  return {select(condition, a.first, b.first), select(condition, a.second, b.second)};
}

/// Past this, e^x may overflow although its product with a sine does not.
constexpr double kNearOverflow = 700;

Parts complexExp(Expr re, Expr im) {
  Expr large = re > kNearOverflow;
  Expr growth = exp(select(large, re * 0.5, re));
  Expr again = select(large, growth, 1);
  auto [sine, cosine] = sincos(im);
  Parts usual{growth * cosine * again, select(equal(im, 0), im, growth * sine * again)};
  return either(isInfinite(re) & ~isFinite(im), {growth, select(re < 0, 0, im - im)}, usual);
}

Parts complexLog(Expr re, Expr im) {
  Expr scale = scaleForSquaring(largerOf(re, im));
  Expr a = re * scale, b = im * scale;
  Wide square = exactProduct(a, a) + exactProduct(b, b);
  Wide twice = wideLog(square.high);
  Expr octaves = select(scale > 1, -600, select(scale < 1, 600, re.constant(0)));
  Expr length = mulAdd(octaves, std::numbers::ln2,
                       (twice.high + (twice.low + square.low / square.high)) * 0.5);
  length = select(equal(re, 0) & equal(im, 0), -INFINITY, length);
  length = select(isNan(re) | isNan(im), NAN, length);
  return {select(isInfinite(re) | isInfinite(im), INFINITY, length), atan2(im, re)};
}

Parts complexSqrt(Expr re, Expr im) {
  Expr scale = scaleForSquaring(largerOf(re, im));
  Expr a = re * scale, b = im * scale;
  Expr larger = sqrt((abs(a) + sqrt(mulAdd(a, a, b * b))) * 0.5) / sqrt(scale);
  larger = select(isInfinite(re) | isInfinite(im), INFINITY, larger);
  Expr smaller = select(equal(larger, 0), 0, abs(im) / (2 * larger));
  smaller = select(isInfinite(im), INFINITY, smaller);
  return {select(re < 0, smaller, larger), copySign(select(re < 0, larger, smaller), im)};
}

/// cosh(x) a and sinh(x) b. A zero factor wins over an infinite one.
Parts timesHyperbolic(Expr x, Expr a, Expr b) {
  Expr large = abs(x) > kNearOverflow;
  Expr part = select(large, x * 0.5, x);
  Expr even = cosh(part);
  Expr again = select(large, 2 * even, 1);
  return {select(equal(a, 0), a, even * a * again),
          select(equal(b, 0), b * copySign(x.constant(1), x),
                 select(equal(x, 0) & isNan(b), x, sinh(part) * b * again))};
}

Parts complexSin(Expr re, Expr im) {
  auto [sine, cosine] = sincos(re);
  return either(isInfinite(im) & isNan(sine), {sine, im}, timesHyperbolic(im, sine, cosine));
}

Parts complexCos(Expr re, Expr im) {
  auto [sine, cosine] = sincos(re);
  return either(isInfinite(im) & isNan(sine), {abs(im), sine}, timesHyperbolic(im, cosine, -sine));
}

Parts complexTanh(Expr re, Expr im) {
  auto [sine, cosine] = sincos(im);
  Expr odd = sinh(re), mixed = sine * cosine;
  Expr divisor = mulAdd(odd, odd, cosine * cosine);
  Parts usual{select(equal(re, 0), re, odd * sqrt(mulAdd(odd, odd, 1)) / divisor),
              select(equal(im, 0), im, mixed / divisor)};
  Expr fading = select(isInfinite(re) & ~isFinite(im), 0, 4 * mixed * exp(-2 * abs(re)));
  return either(abs(re) > 20, {copySign(re.constant(1), re), fading}, usual);
}

Parts complexTan(Expr re, Expr im) {
  auto [turnedRe, turnedIm] = complexTanh(-im, re);
  return {turnedIm, -turnedRe};
}

Parts complexPow(Expr re, Expr im, Expr c, Expr d) {
  auto [length, angle] = complexLog(re, im);
  // A zero part of the exponent has no effect, even if the logarithm is infinite.
  const auto timesLength = [&](Expr part) { return select(equal(part, 0), part, part * length); };
  return complexExp(mulAdd(-d, angle, timesLength(c)), mulAdd(c, angle, timesLength(d)));
}

Parts complexQuotient(Expr a, Expr b, Expr c, Expr d) {
  Expr above = scaleForSquaring(largerOf(a, b)), below = scaleForSquaring(largerOf(c, d));
  // An infinite number counts only by its direction.
  Expr hugeAbove = isInfinite(a) | isInfinite(b), hugeBelow = isInfinite(c) | isInfinite(d);
  const auto scaled = [](Expr part, Expr scale, Expr isHuge) {
    return select(isHuge, copySign(select(isInfinite(part), part.constant(1), 0), part),
                  part * scale);
  };
  Expr p = scaled(a, above, hugeAbove), q = scaled(b, above, hugeAbove);
  Expr r = scaled(c, below, hugeBelow), s = scaled(d, below, hugeBelow);
  Expr divisor = mulAdd(r, r, s * s);
  // The two scales' ratio may be no f64, but its root is.
  Expr root = sqrt(below) / sqrt(above);
  Expr factor =
      select(hugeAbove, select(hugeBelow, NAN, a.constant(INFINITY)), select(hugeBelow, 0, root));
  const auto part = [&](Expr dividend, Expr original) {
    return select(equal(divisor, 0), copySign(a.constant(INFINITY), c) * original,
                  dividend / divisor * factor * factor);
  };
  return {part(mulAdd(p, r, q * s), a), part(mulAdd(q, r, -p * s), b)};
}

} // namespace

std::pair<Expr, Expr> complexFunction(llvm::StringRef name, llvm::ArrayRef<Expr> operands) {
  if (operands.size() == 4)
    return (name == "cpow" ? complexPow : complexQuotient)(operands[0], operands[1], operands[2],
                                                           operands[3]);
  using Unary = Parts (*)(Expr, Expr);
  const Unary function = llvm::StringSwitch<Unary>(name)
                             .Case("ccos", complexCos)
                             .Case("cexp", complexExp)
                             .Case("clog", complexLog)
                             .Case("csin", complexSin)
                             .Case("csqrt", complexSqrt)
                             .Case("ctan", complexTan)
                             .Case("ctanh", complexTanh);
  return function(operands[0], operands[1]);
}

} // namespace rt::numerics::f64
