// Vector instructions on floats, in the mode that compilers ask for: IEEE, with subnormals.
// Approximations such as v_rcp_f32 are rounded correctly here, and may be one ulp off on hardware.

#include "lanewise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace rt::gfx942 {
namespace {

using u32 = uint32_t;
using i32 = int32_t;

/// The least normal number, the bits after the point, and the step by which divisions are scaled.
template <typename T>
constexpr double kMinNormal = sizeof(T) == 2   ? 0x1p-14
                              : sizeof(T) == 4 ? 0x1p-126
                                               : 0x1p-1022;
template <typename T>
constexpr int kFractionBits = sizeof(T) == 2   ? 10
                              : sizeof(T) == 4 ? 23
                                               : 52;
template <typename T>
constexpr int kDivisionScale = sizeof(T) == 4 ? 64 : 128;

template <typename T>
T fused(T a, T b, T c) {
  if constexpr (sizeof(T) == 2)
    return static_cast<T>(static_cast<double>(a) * b + c);
  else
    return std::fma(a, b, c);
}

/// A NaN is ignored, and -0 is less than 0.
template <typename T>
T minimum(T a, T b) {
  return std::isnan(static_cast<double>(a)) || b < a ||
                 (a == b && std::signbit(static_cast<double>(b)))
             ? b
             : a;
}

template <typename T>
T maximum(T a, T b) {
  return -minimum<T>(-a, -b);
}

template <typename T>
T median(T a, T b, T c) {
  if (std::isunordered(static_cast<double>(a), static_cast<double>(b)) ||
      std::isnan(static_cast<double>(c)))
    return minimum(minimum(a, b), c);
  return maximum(minimum(a, b), minimum(maximum(a, b), c));
}

template <typename T>
bool isOfClass(T value, u32 classes) {
  double x = value;
  if (std::isnan(x)) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return classes >> (bits >> (kFractionBits<T> - 1) & 1) & 1;
  }
  int fromZero = x == 0 ? 0 : std::abs(x) < kMinNormal<T> ? 1 : std::isinf(x) ? 3 : 2;
  return classes >> (std::signbit(x) ? 5 - fromZero : 6 + fromZero) & 1;
}

template <typename T>
void addComparisons(VectorOps op) {
  op("cmp_eq_%", [](T a, T b) { return a == b; });
  op("cmp_lt_%", [](T a, T b) { return a < b; });
  op("cmp_le_%", [](T a, T b) { return a <= b; });
  op("cmp_gt_%", [](T a, T b) { return a > b; });
  op("cmp_ge_%", [](T a, T b) { return a >= b; });
  op("cmp_lg_%", [](T a, T b) { return a < b || a > b; });
  op("cmp_o_%", [](T a, T b) { return a <= b || a > b; });
  op("cmp_neq_%", [](T a, T b) { return a != b; });
  op("cmp_nlt_%", [](T a, T b) { return !(a < b); });
  op("cmp_nle_%", [](T a, T b) { return !(a <= b); });
  op("cmp_ngt_%", [](T a, T b) { return !(a > b); });
  op("cmp_nge_%", [](T a, T b) { return !(a >= b); });
  op("cmp_nlg_%", [](T a, T b) { return !(a < b || a > b); });
  op("cmp_u_%", [](T a, T b) { return !(a <= b || a > b); });
  op("cmp_class_%", isOfClass<T>);
}

/// The 32-bit approximations take subnormal operands and results as zero.
template <typename T, double (*Function)(double)>
T approximation(T a) {
  auto flush = [](double x) {
    return sizeof(T) == 4 && std::abs(x) < kMinNormal<T> ? std::copysign(0.0, x) : x;
  };
  return static_cast<T>(flush(Function(flush(a))));
}

double reciprocal(double x) { return 1 / x; }
double squareRoot(double x) { return std::sqrt(x); }
double reciprocalRoot(double x) { return 1 / std::sqrt(x); }
double powerOfTwo(double x) { return std::exp2(x); }
double logarithm(double x) { return std::log2(x); }
double sineOfTurns(double x) { return std::sin(2 * std::numbers::pi * std::remainder(x, 1.0)); }
double cosineOfTurns(double x) { return std::cos(2 * std::numbers::pi * std::remainder(x, 1.0)); }

/// The first step of a division: moves `value`, which is the numerator or the denominator, away
/// from the ends of the range. The flag says that the quotient must be scaled back.
template <typename T>
Flagged<T> scaleForDivision(T value, T denominator, T numerator) {
  if (numerator == 0 || denominator == 0)
    return {std::numeric_limits<T>::quiet_NaN(), false};
  constexpr int kScale = kDivisionScale<T>;
  auto exponent = [](T x) {
    return std::ilogb(std::clamp<T>(std::abs(x), kMinNormal<T> / 2, std::numeric_limits<T>::max()));
  };
  if (!std::isfinite(numerator) || !std::isfinite(denominator))
    return {value, false};
  bool tinyQuotient = std::abs(numerator / denominator) < kMinNormal<T>;
  if (exponent(numerator) - exponent(denominator) >= (sizeof(T) == 4 ? 96 : 768))
    return {value == denominator ? std::ldexp(value, kScale) : value, true};
  if (std::abs(denominator) < kMinNormal<T>)
    return {std::ldexp(value, kScale), false};
  if (std::abs(denominator) > 1 / kMinNormal<T>)
    return {!tinyQuotient || value == denominator ? std::ldexp(value, -kScale) : value,
            tinyQuotient};
  if (tinyQuotient)
    return {value == numerator ? std::ldexp(value, kScale) : value, true};
  bool tinyNumerator = exponent(numerator) - exponent(kMinNormal<T>) <= kFractionBits<T>;
  return {tinyNumerator ? std::ldexp(value, kScale) : value, false};
}

template <typename T>
T fuseAndScaleBack(T a, T b, T quotient, bool scaled) {
  if (!scaled)
    return std::fma(a, b, quotient);
  int scale = std::abs(quotient) >= 2 ? kDivisionScale<T> : -kDivisionScale<T>;
  return static_cast<T>(std::ldexp(static_cast<long double>(a) * b + quotient, scale));
}

/// The last step of a division: the sign, and the special cases.
template <typename T>
T fixDivision(T quotient, T denominator, T numerator) {
  double q = quotient, d = denominator, n = numerator;
  if (!std::isfinite(n) || !std::isfinite(d) || n == 0 || d == 0)
    return static_cast<T>(n / d);
  double magnitude = std::isnan(q) ? INFINITY : std::abs(q);
  return static_cast<T>(std::signbit(n) == std::signbit(d) ? magnitude : -magnitude);
}

template <typename T>
void addArithmetic(VectorOps op) {
  addComparisons<T>(op);
  auto alsoPacked = [&](const std::string &pattern, auto function) {
    op(pattern.c_str(), function);
    if constexpr (sizeof(T) < 8)
      op.pair(("pk_" + pattern).c_str(), function);
  };
  alsoPacked("add_%", +[](T a, T b) -> T { return a + b; });
  alsoPacked("mul_%", +[](T a, T b) -> T { return a * b; });
  alsoPacked("min_%", minimum<T>);
  alsoPacked("max_%", maximum<T>);
  for (const char *name : {"fma_%", "fmac_%", "fmaak_%", "fmamk_%"})
    alsoPacked(name, fused<T>);
  op("sub_%", [](T a, T b) -> T { return a - b; });
  op("subrev_%", [](T a, T b) -> T { return b - a; });
  op("min3_%", [](T a, T b, T c) { return minimum(minimum(a, b), c); });
  op("max3_%", [](T a, T b, T c) { return maximum(maximum(a, b), c); });
  op("med3_%", median<T>);

  op("floor_%", [](T a) -> T { return std::floor(static_cast<double>(a)); });
  op("ceil_%", [](T a) -> T { return std::ceil(static_cast<double>(a)); });
  op("trunc_%", [](T a) -> T { return std::trunc(static_cast<double>(a)); });
  op("rndne_%", [](T a) -> T { return std::nearbyint(static_cast<double>(a)); });
  op("fract_%", [](T a) -> T {
    double x = a;
    return std::min(x - std::floor(x), 1 - std::ldexp(0.5, -kFractionBits<T>));
  });
  using Exponent = std::conditional_t<sizeof(T) == 2, int16_t, i32>;
  op("ldexp_%", [](T a, Exponent n) -> T { return std::ldexp(static_cast<double>(a), n); });
  op("frexp_mant_%", [](T a) -> T {
    int exponent = 0;
    return std::frexp(static_cast<double>(a), &exponent);
  });
  op(sizeof(T) == 2 ? "frexp_exp_i16_%" : "frexp_exp_i32_%", [](T a) -> Exponent {
    double x = a;
    return std::isfinite(x) && x != 0 ? std::ilogb(x) + 1 : 0;
  });

  op("rcp_%", approximation<T, reciprocal>);
  op("rcp_iflag_%", approximation<T, reciprocal>);
  op("sqrt_%", approximation<T, squareRoot>);
  op("rsq_%", approximation<T, reciprocalRoot>);
  op("exp_%", approximation<T, powerOfTwo>);
  op("log_%", approximation<T, logarithm>);
  op("sin_%", approximation<T, sineOfTurns>);
  op("cos_%", approximation<T, cosineOfTurns>);

  op("div_fixup_%", fixDivision<T>);
  if constexpr (sizeof(T) > 2) {
    op("div_scale_%", scaleForDivision<T>);
    op("div_fmas_%", fuseAndScaleBack<T>);
  }
}

/// To an integer it saturates, and a NaN gives 0.
template <typename To, typename From>
To convert(From value) {
  double x = value;
  if constexpr (std::is_integral_v<To>)
    x = std::isnan(x)
            ? 0
            : std::clamp<double>(x, std::numeric_limits<To>::min(), std::numeric_limits<To>::max());
  return static_cast<To>(x);
}

template <unsigned Byte>
float byteToFloat(u32 word) {
  return static_cast<float>(word >> 8 * Byte & 255);
}

void addConversions(VectorOps op) {
  op("cvt_f32_f16", convert<float, Half>);
  op("cvt_f32_f64", convert<float, double>);
  op("cvt_f32_i32", convert<float, i32>);
  op("cvt_f32_u32", convert<float, u32>);
  op("cvt_f64_f32", convert<double, float>);
  op("cvt_f64_i32", convert<double, i32>);
  op("cvt_f64_u32", convert<double, u32>);
  op("cvt_f16_f32", convert<Half, float>);
  op("cvt_f16_i16", convert<Half, int16_t>);
  op("cvt_f16_u16", convert<Half, uint16_t>);
  op("cvt_i32_f32", convert<i32, float>);
  op("cvt_u32_f32", convert<u32, float>);
  op("cvt_i32_f64", convert<i32, double>);
  op("cvt_u32_f64", convert<u32, double>);
  op("cvt_i16_f16", convert<int16_t, Half>);
  op("cvt_u16_f16", convert<uint16_t, Half>);
  op("cvt_flr_i32_f32", [](float a) { return convert<i32>(std::floor(a)); });
  op("cvt_f32_ubyte0", byteToFloat<0>);
  op("cvt_f32_ubyte1", byteToFloat<1>);
  op("cvt_f32_ubyte2", byteToFloat<2>);
  op("cvt_f32_ubyte3", byteToFloat<3>);
  op("pack_b32_f16", [](Half a, Half b) { return std::bit_cast<u32>(std::array{a, b}); });
}

/// Each source is a float or one half of a register; the result is a float, or goes to one half.
template <typename Result>
Handler mixedFma(bool high) {
  return [high](Wave &wave, const Instruction &instruction) {
    Lanes<float> sources[3];
    for (int i = 0; i < 3; ++i) {
      const Operand &operand = instruction.operands[1 + i];
      if (instruction.opSelHigh >> i & 1)
        std::ranges::copy(
            readLanes<Half>(wave, halfOf(operand, 2, instruction.opSel >> i & 1, operand.negated)),
            sources[i].begin());
      else
        sources[i] = readLanes<float>(wave, operand);
    }
    Lanes<Result> results;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      results[lane] = std::fma(sources[0][lane], sources[1][lane], sources[2][lane]);
    writeLanes(wave, instruction, halfOf(instruction.operands[0], sizeof(Result), high, false),
               results);
  };
}

/// 53 bits of 2/pi, chosen to reduce the argument `x` of a sine.
double segmentOfTwoOverPi(double x, u32 segment) {
  static constexpr std::string_view kHexDigits =
      "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e006492eea09d1"
      "921cfe1deb1cb129a73ee88235f52ebb4484e99c7026b45f7e413991d639835339f49c845f8bbdf9283b1ff897ff"
      "de05980fef2f118b5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d7527bac7ebe5f17b3d0739f78a5292ea6bfb"
      "5fb11f8d5d0856033046fc7b6bab";
  int exponent = static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff);
  int first = static_cast<int>(segment % 32) * 53 + std::max(exponent - 1077, 0);
  double bits = 0;
  for (int at = first; at < first + 53; ++at) {
    char digit = at <= 1200 ? kHexDigits[at / 4] : '0';
    bits = 2 * bits + ((digit <= '9' ? digit - '0' : digit - 'a' + 10) >> (3 - at % 4) & 1);
  }
  return std::ldexp(bits, -53 - first + (exponent >= 1968 ? 128 : 0));
}

} // namespace

void addFloatOps(Opcodes &opcodes) {
  VectorOps op(opcodes);
  addArithmetic<Half>(op.of("f16"));
  addArithmetic<float>(op.of("f32"));
  addArithmetic<double>(op.of("f64"));
  addConversions(op);
  op.add("fma_mix_f32", mixedFma<float>(false));
  op.add("fma_mixlo_f16", mixedFma<Half>(false));
  op.add("fma_mixhi_f16", mixedFma<Half>(true));
  op("trig_preop_f64", segmentOfTwoOverPi);
}

} // namespace rt::gfx942
