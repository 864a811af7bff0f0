// The compiler helpers that round to bf16, which libgcc has only from version 13. A bf16 is
// returned in the low bits of the register that would hold a float.
#include <bit>
#include <cmath>
#include <cstdint>

extern "C" float truncateFloatToBf16(float value) asm("__truncsfbf2");
extern "C" float truncateDoubleToBf16(double value) asm("__truncdfbf2");

float truncateFloatToBf16(float value) {
  constexpr uint32_t kQuietBit = 0x40;
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t upper = bits >> 16;
  uint32_t nearestEven = (bits + 0x7fff + (upper & 1)) >> 16;
  return std::bit_cast<float>(std::isnan(value) ? upper | kQuietBit : nearestEven);
}

float truncateDoubleToBf16(double value) {
  // Rounding twice to nearest can go wrong. Rounding first to the odd neighbour cannot.
  auto narrow = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(narrow);
  if (!std::isnan(value) && narrow != value)
    bits = (std::fabs(narrow) > std::fabs(value) ? bits - 1 : bits) | 1;
  return truncateFloatToBf16(std::bit_cast<float>(bits));
}
