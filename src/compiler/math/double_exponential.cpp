// exp and log in f64, and the functions that are built on them.
#include "compiler/math/double_functions.h"
#include "compiler/math/float_functions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <numbers>

namespace rt::numerics::f64 {
namespace {

constexpr double kLn2 = std::numbers::ln2, kLn2Rest = 0x1.abc9e3b39803fp-56;

Wide widen(Expr x) { return {x, x.constant(0)}; }
Wide wideLn2(Expr like) { return wideConstant(like, kLn2, kLn2Rest); }
Wide wideThird(Expr like) { return wideConstant(like, 1.0 / 3, 0x1.5555555555555p-56); }
Expr isPositiveAndFinite(Expr x) { return (x > 0) & (x < INFINITY); }
Expr twoToThe(Expr n) { return ((n + 1023) << 52).bitsAsFloat(); }
Expr signedShift(Expr x, int bits) { return x.apply<mlir::arith::ShRSIOp>(x.constant(bits)); }

/// e^x = 2^octaves (1 + growth).
struct Growth {
  Expr octaves;
  Wide growth;
};

Growth growthOf(Wide x) {
  constexpr auto kTerms = series<13>([](int k) { return 1 / factorial(k + 2); });
  constexpr double kBeyondRange = 800;
  Expr bounded = atMost(atLeast(x.high, -kBeyondRange), kBeyondRange);
  Expr shifted = mulAdd(bounded, std::numbers::log2e, f32::kWideRounder);
  Expr n = shifted - f32::kWideRounder;
  auto [rest, lost] = exactSum(mulAdd(n, -kLn2, bounded),
                               mulAdd(n, -kLn2Rest, select(equal(bounded, x.high), x.low, 0)));
  return {signedShift(shifted.bits() << 32, 32),
          {rest, mulAdd(rest * rest, polynomial(rest, kTerms), mulAdd(lost, rest, lost))}};
}

/// `logarithm` where x is positive and finite, and what any logarithm of x is elsewhere.
Expr orSpecialLog(Expr x, Expr logarithm) {
  Expr notPositive = select(equal(x, 0), x.constant(-INFINITY), NAN);
  return select(x > 0, select(x < INFINITY, logarithm, x), notPositive);
}

Expr logInBase(Expr x, double factor, double factorRest) {
  return orSpecialLog(x, (wideLog(x) * wideConstant(x, factor, factorRest)).high);
}

Expr log1p(Expr x) {
  auto [sum, lost] = exactSum(x.constant(1), x);
  Wide logarithm = wideLog(sum);
  return select(abs(x) < 0x1p-54, x,
                orSpecialLog(sum, logarithm.high + (logarithm.low + lost / sum)));
}

/// asinh and acosh: log(2x) where 1 vanishes beside x^2, otherwise log1p(excess).
Expr areaFunction(Expr x, Expr excess) {
  Expr large = x > 0x1p28;
  Expr logarithm = log1p(select(large, x - 1, excess));
  return select(large, logarithm + kLn2, logarithm);
}

Expr asinh(Expr x) {
  Expr magnitude = abs(x);
  return copySign(areaFunction(magnitude, magnitude + x * x / (1 + sqrt(mulAdd(x, x, 1)))), x);
}

Expr acosh(Expr x) {
  Expr excess = x - 1;
  return select(x < 1, NAN, areaFunction(x, excess + sqrt(mulAdd(excess, excess, 2 * excess))));
}

Expr atanh(Expr x) {
  Expr magnitude = abs(x);
  Expr quotient = 2 * magnitude / (1 - magnitude);
  Expr excess = select(magnitude < 0.5, mulAdd(quotient, magnitude, 2 * magnitude), quotient);
  return copySign(log1p(excess) * 0.5, x);
}

Expr tanh(Expr x) {
  Expr growth = expm1(2 * atMost(abs(x), 20));
  return copySign(growth / (growth + 2), x);
}

Expr exp2(Expr x) { return scaledExp(widen(atMost(atLeast(x, -1100), 1100)) * wideLn2(x), 0); }

Expr cbrt(Expr x) {
  Expr root = scaledExp(wideLog(abs(x)) * wideThird(x), 0);
  return select(isPositiveAndFinite(abs(x)), copySign(root, x), x);
}

Expr pow(Expr x, Expr y) {
  const auto isWhole = [](Expr n) { return equal(n.apply<mlir::math::TruncOp>(), n); };
  Expr magnitude = abs(x);
  Expr ordinary = isPositiveAndFinite(magnitude);
  // Any larger exponent overflows or underflows as this one does.
  Expr power = scaledExp(wideLog(magnitude) * widen(atMost(atLeast(y, -0x1p80), 0x1p80)), 0);
  Expr extreme = select(equal(x, 0) ^ (y > 0), x.constant(INFINITY), 0);
  power = select(ordinary, power, select(isNan(x) | isNan(y), NAN, extreme));
  power = select(isWhole(y) & ~isWhole(y * 0.5), copySign(power, x), power);
  power = select(ordinary & (x < 0) & ~isWhole(y), NAN, power);
  return select(equal(x, 1) | equal(y, 0), 1, power);
}

/// For |x| up to 1.
Expr erfNearZero(Expr x) {
  constexpr auto kTerms = series<19>([](int k) {
    // Less one, since x itself is added at the end.
    return k == 0 ? 0x1.06eba8214db69p-3
                  : 2 * std::numbers::inv_sqrtpi * alternating(k) / (factorial(k) * (2 * k + 1));
  });
  return mulAdd(polynomial(x * x, kTerms), x, x);
}

/// For x from 1/2 on.
Expr erfcOfTail(Expr x) {
  // (1 + 2x) exp(x^2) erfc(x) in t = (x - 4) / (x + 4), interpolated at Chebyshev's points for x
  // in [1/2, 28]. The error is below 4e-18.
  constexpr std::array kTerms{
      1.2329951186255526,     -0.13962111684056253,    0.015379652102619027,
      0.0680970542546948,     -0.10103906603625375,    0.09373283499828751,
      -0.06633036581360713,   0.03716751553818893,     -0.01619773403826592,
      0.0050319699756138135,  -0.0007577734486762808,  -0.00019925671345040716,
      0.00015062249512264785, -2.4398983809134553e-05, -1.12247322473501e-05,
      5.7086428044048145e-06, 2.9955790685567077e-07,  -8.22559563206072e-07,
      6.702452833728971e-08,  1.0568025135820959e-07,  -1.222404830315239e-08,
      -1.0476718674668371e-08};
  x = atMost(x, 28);
  Expr scaled = polynomial((x - 4) / (x + 4), kTerms);
  auto [divisor, lost] = exactSum(x.constant(1), 2 * x);
  Wide square = exactProduct(-x, x);
  return scaled / divisor * scaledExp({square.high, square.low - lost / divisor}, 0);
}

Expr erf(Expr x) { return select(abs(x) < 1, erfNearZero(x), copySign(1 - erfcOfTail(abs(x)), x)); }

Expr erfc(Expr x) {
  Expr tail = erfcOfTail(abs(x));
  return select(abs(x) < 0.5, 1 - erfNearZero(x), select(x < 0, 2 - tail, tail));
}

Expr otherSideOf(Expr x) { return sqrt(mulAdd(-x, x, 1)); }

} // namespace

Wide exactSum(Expr a, Expr b) {
  Expr sum = a + b;
  Expr ofB = sum - a;
  return {sum, (a - (sum - ofB)) + (b - ofB)};
}

Wide exactProduct(Expr a, Expr b) {
  Expr product = a * b;
  return {product, mulAdd(a, b, -product)};
}

Wide operator+(Wide a, Wide b) {
  auto [sum, lost] = exactSum(a.high, b.high);
  return exactSum(sum, lost + (a.low + b.low));
}

Wide operator*(Wide a, Wide b) {
  auto [product, lost] = exactProduct(a.high, b.high);
  return exactSum(product, mulAdd(a.high, b.low, mulAdd(a.low, b.high, lost)));
}

Wide wideConstant(Expr like, double high, double low) {
  return {like.constant(high), like.constant(low)};
}

Expr scaledExp(Wide x, int doublings) {
  auto [octaves, growth] = growthOf(x);
  auto [sum, lost] = exactSum(x.high.constant(1), growth.high);
  // Two factors reach the subnormals and infinity.
  octaves = octaves + doublings;
  Expr half = signedShift(octaves, 1);
  return (sum + (lost + growth.low)) * twoToThe(half) * twoToThe(octaves - half);
}

Expr exp(Expr x) { return scaledExp(widen(x), 0); }

Expr expm1(Expr x) {
  // Half the result is computed, since 2^1024 is no f64.
  auto [octaves, growth] = growthOf(widen(atMost(atLeast(x, -40), 710)));
  Expr power = twoToThe(octaves - 1);
  auto [sum, lost] = exactSum(power - 0.5, power * growth.high);
  return select(abs(x) < 0x1p-54, x, 2 * (sum + mulAdd(power, growth.low, lost)));
}

Expr sinh(Expr x) {
  Expr growth = expm1(abs(x));
  return copySign(
      select(abs(x) > 20, scaledExp(widen(abs(x)), -1), (growth + growth / (growth + 1)) * 0.5), x);
}

Expr cosh(Expr x) {
  Expr half = scaledExp(widen(abs(x)), -1);
  return half + 0.25 / half;
}

// With a mantissa m between sqrt(1/2) and sqrt(2), log m = 2 atanh(s) for s = (m - 1) / (m + 1).
Wide wideLog(Expr x) {
  constexpr auto kTerms = series<11>([](int k) { return 1.0 / (2 * k + 5); });
  constexpr double kBitsOfRootHalf = 0x3fe6a09e * 0x1p32;
  Expr subnormal = x < 0x1p-1022;
  Expr offset = select(subnormal, x * 0x1p54, x).bits() - kBitsOfRootHalf;
  Expr exponent = signedShift(offset, 52).cast<mlir::arith::TruncIOp>(x.builder().getI32Type());
  exponent = select(subnormal, exponent - 54, exponent).toF64();
  Expr mantissa = ((offset & (0x1p52 - 1)) + kBitsOfRootHalf).bitsAsFloat();

  Expr above = mantissa - 1;
  Wide below = exactSum(mantissa, x.constant(1));
  Expr ratio = above / below.high;
  Wide s{ratio, mulAdd(-ratio, below.low, mulAdd(-ratio, below.high, above)) / below.high};
  Wide square = s * s;
  Wide half =
      s + s * square * (wideThird(x) + widen(square.high * polynomial(square.high, kTerms)));
  return widen(exponent) * wideLn2(x) + Wide{2 * half.high, 2 * half.low};
}

Expr log(Expr x) { return orSpecialLog(x, wideLog(x).high); }

Expr scaleForSquaring(Expr magnitude) {
  return select(magnitude > 0x1p400, 0x1p-600,
                select(magnitude < 0x1p-400, 0x1p600, magnitude.constant(1)));
}

Expr hypot(Expr x, Expr y) {
  Expr scale = scaleForSquaring(atLeast(abs(x), abs(y)));
  Expr a = x * scale, b = y * scale;
  return select(isInfinite(x) | isInfinite(y), INFINITY, sqrt(mulAdd(a, a, b * b)) / scale);
}

Expr realFunction(llvm::StringRef name, llvm::ArrayRef<Expr> operands) {
  if (operands.size() == 2)
    return (name == "pow" ? pow : name == "hypot" ? hypot : atan2)(operands[0], operands[1]);
  using Unary = Expr (*)(Expr);
  const Unary function =
      llvm::StringSwitch<Unary>(name)
          .Case("acos", [](Expr x) { return atan2(otherSideOf(x), x); })
          .Case("acosh", acosh)
          .Case("asin", [](Expr x) { return atan2(x, otherSideOf(x)); })
          .Case("asinh", asinh)
          .Case("atan", [](Expr x) { return atan2(x, x.constant(1)); })
          .Case("atanh", atanh)
          .Case("cbrt", cbrt)
          .Case("cos", [](Expr x) { return sincos(x).cosine; })
          .Case("cosh", cosh)
          .Case("erf", erf)
          .Case("erfc", erfc)
          .Case("exp", exp)
          .Case("exp2", exp2)
          .Case("expm1", expm1)
          .Case("log", log)
          .Case("log10",
                [](Expr x) { return logInBase(x, std::numbers::log10e, 0x1.95355baaafad3p-57); })
          .Case("log1p", log1p)
          .Case("log2",
                [](Expr x) { return logInBase(x, std::numbers::log2e, 0x1.777d0ffda0d24p-56); })
          .Case("sin", [](Expr x) { return sincos(x).sine; })
          .Case("sinh", sinh)
          .Case("tan",
                [](Expr x) {
                  auto [sine, cosine] = sincos(x);
                  return sine / cosine;
                })
          .Case("tanh", tanh);
  return function(operands.front());
}

} // namespace rt::numerics::f64
