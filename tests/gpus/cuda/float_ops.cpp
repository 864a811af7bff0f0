// Floats. Everything is rounded correctly, even what a GPU may fuse or approximate.

#include "opcodes.h"

#include <cmath>
#include <limits>

namespace rt::ptx {
namespace {

/// A GPU keeps no payload of a narrow NaN. Its own has every bit but the sign set.
template <typename T, typename Exact>
T rounded(Exact value) {
  if (sizeof(T) < 8 && std::isnan(value))
    return fromRegister<T>(~uint64_t{0} >> (65 - 8 * sizeof(T)));
  return static_cast<T>(value);
}

/// Passes over a NaN, and takes -0 for less than +0.
double lesser(double a, double b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}
double greater(double a, double b) { return -lesser(-a, -b); }

template <typename T>
void addComparisons(Opcodes &op) {
  op("setp.eq.%", [](T a, T b) { return a == b; });
  op("setp.ne.%", [](T a, T b) { return a < b || a > b; });
  op("setp.lt.%", [](T a, T b) { return a < b; });
  op("setp.le.%", [](T a, T b) { return a <= b; });
  op("setp.gt.%", [](T a, T b) { return a > b; });
  op("setp.ge.%", [](T a, T b) { return a >= b; });
  op("setp.equ.%", [](T a, T b) { return !(a < b || a > b); });
  op("setp.neu.%", [](T a, T b) { return a != b; });
  op("setp.ltu.%", [](T a, T b) { return !(a >= b); });
  op("setp.leu.%", [](T a, T b) { return !(a > b); });
  op("setp.gtu.%", [](T a, T b) { return !(a <= b); });
  op("setp.geu.%", [](T a, T b) { return !(a < b); });
  op("setp.num.%", [](T a, T b) { return a <= b || a > b; });
  op("setp.nan.%", [](T a, T b) { return !(a <= b || a > b); });
}

/// `Wide` is the host's type to compute in.
template <typename T, typename Wide>
void addArithmetic(Opcodes &op) {
  for (const std::string suffix : {".rn.%", ".%"}) {
    op("add" + suffix, [](T a, T b) { return rounded<T>(Wide(a) + Wide(b)); });
    op("sub" + suffix, [](T a, T b) { return rounded<T>(Wide(a) - Wide(b)); });
    op("mul" + suffix, [](T a, T b) { return rounded<T>(Wide(a) * Wide(b)); });
  }
  for (const std::string suffix : {".rn.%", ".full.%", ".approx.%", ".approx.ftz.%"}) {
    op("div" + suffix, [](T a, T b) { return rounded<T>(Wide(a) / Wide(b)); });
    op("rcp" + suffix, [](T a) { return rounded<T>(1 / Wide(a)); });
    op("sqrt" + suffix, [](T a) { return rounded<T>(std::sqrt(Wide(a))); });
    op("rsqrt" + suffix, [](T a) { return rounded<T>(1 / std::sqrt(Wide(a))); });
  }
  op("fma.rn.%", [](T a, T b, T c) { return rounded<T>(std::fma(Wide(a), Wide(b), Wide(c))); });
  op("neg.%", [](T a) { return rounded<T>(-Wide(a)); });
  op("abs.%", [](T a) { return rounded<T>(std::abs(Wide(a))); });
  op("copysign.%", [](T sign, T a) { return T(std::copysign(Wide(a), Wide(sign))); });
  op("min.%", [](T a, T b) { return rounded<T>(lesser(a, b)); });
  op("max.%", [](T a, T b) { return rounded<T>(greater(a, b)); });
  op("min.NaN.%", [](T a, T b) { return rounded<T>(a <= b || a > b ? lesser(a, b) : NAN); });
  op("max.NaN.%", [](T a, T b) { return rounded<T>(a <= b || a > b ? greater(a, b) : NAN); });
  op("testp.infinite.%", [](T a) { return std::isinf(Wide(a)); });
  op("cvt.rni.%.%", [](T a) { return rounded<T>(std::nearbyint(Wide(a))); });
  op("cvt.rzi.%.%", [](T a) { return rounded<T>(std::trunc(Wide(a))); });
  op("cvt.rmi.%.%", [](T a) { return rounded<T>(std::floor(Wide(a))); });
  op("cvt.rpi.%.%", [](T a) { return rounded<T>(std::ceil(Wide(a))); });
}

/// Saturates.
template <typename Integer, typename T>
Integer truncated(T number) {
  using Limits = std::numeric_limits<Integer>;
  const double value = number;
  if (std::isnan(value))
    return sizeof(T) == 8 || sizeof(Integer) == 8 ? uint64_t{1} << (8 * sizeof(Integer) - 1) : 0;
  if (value <= static_cast<double>(Limits::min()))
    return Limits::min();
  return value >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<Integer>(value);
}

template <typename T, typename Integer>
void addIntegerConversion(Opcodes &op) {
  const std::string integer =
      (std::is_signed_v<Integer> ? "s" : "u") + std::to_string(8 * sizeof(Integer));
  op("cvt.rn.%." + integer, [](Integer a) { return static_cast<T>(a); });
  op("cvt.rzi." + integer + ".%", [](T a) { return truncated<Integer>(a); });
}

template <typename T, typename Wide>
void addType(Opcodes &op) {
  op.setType("f" + std::to_string(8 * sizeof(T)));
  addComparisons<T>(op);
  addArithmetic<T, Wide>(op);
  [&]<typename... Integers>(Integers...) {
    (addIntegerConversion<T, Integers>(op), ...);
  }(int8_t{}, uint8_t{}, int16_t{}, uint16_t{}, int32_t{}, uint32_t{}, int64_t{}, uint64_t{});
}

} // namespace

void addFloatOps(Opcodes &op) {
  addType<Half, double>(op);
  addType<float, float>(op);
  addType<double, double>(op);
  op("cvt.f32.f16", [](Half a) { return rounded<float>(static_cast<float>(a)); });
  op("cvt.f64.f16", [](Half a) { return static_cast<double>(a); });
  op("cvt.f64.f32", [](float a) { return static_cast<double>(a); });
  op("cvt.rn.f16.f32", [](float a) { return rounded<Half>(a); });
  op("cvt.rn.f16.f64", [](double a) { return rounded<Half>(a); });
  op("cvt.rn.f32.f64", [](double a) { return rounded<float>(a); });
  op("cvt.rn.f16x2.f32", [](float high, float low) {
    return toRegister(rounded<Half>(high)) << 16 | toRegister(rounded<Half>(low));
  });
}

} // namespace rt::ptx
