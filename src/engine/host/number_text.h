// Numbers as MLIR's runner libraries print them, which is as a C++ stream does.
#pragma once

#include "engine/host/builtin_table.h"

#include <charconv>
#include <cmath>
#include <string>

namespace rt {

template <std::integral T>
std::string textOf(T value) {
  return std::to_string(value);
}

inline std::string textOf(int8_t character) { return {static_cast<char>(character)}; }

/// As "%g", whatever the host's locale.
inline std::string textOf(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value,
                                     std::chars_format::general, 6)
                           .ptr};
}

inline std::string textOf(Bfloat value) {
  return textOf(std::bit_cast<float>(static_cast<uint32_t>(value) << 16));
}

inline std::string textOf(Half value) {
  auto bits = static_cast<uint16_t>(value);
  int exponent = (bits >> 10) & 0x1f;
  int fraction = bits & 0x3ff;
  double magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 0x400, exponent - 25);
  if (exponent == 0x1f)
    magnitude = fraction == 0 ? INFINITY : NAN;
  return textOf(std::copysign(magnitude, bits & 0x8000 ? -1.0 : 1.0));
}

template <typename T>
std::string textOf(std::complex<T> value) {
  return "(" + textOf(value.real()) + "," + textOf(value.imag()) + ")";
}

} // namespace rt
