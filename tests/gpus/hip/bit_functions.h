// What the scalar and the vector unit both compute.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace rt::gfx942 {

template <typename T>
constexpr unsigned kBits = 8 * sizeof(T);

template <typename T>
T reverseBits(T value) {
  T reversed = 0;
  for (unsigned bit = 0; bit < kBits<T>; ++bit)
    reversed |= (value >> bit & 1) << (kBits<T> - 1 - bit);
  return reversed;
}

template <typename T>
int32_t leadingZeros(T value) {
  return value ? std::countl_zero(value) : -1;
}

template <typename T>
int32_t trailingZeros(T value) {
  return value ? std::countr_zero(value) : -1;
}

template <typename T>
int32_t leadingSignBits(T value) {
  return leadingZeros<std::make_unsigned_t<T>>(value < 0 ? ~value : value);
}

/// Extended by the signedness of T.
template <typename T>
T bitField(T value, uint32_t offset, uint32_t width) {
  T shifted = value >> (offset % kBits<T>);
  if (width == 0 || width >= kBits<T>)
    return width ? shifted : 0;
  return static_cast<T>(shifted << (kBits<T> - width)) >> (kBits<T> - width);
}

template <typename T>
T bitMask(uint32_t width, uint32_t offset) {
  return ((T{1} << width % kBits<T>)-1) << offset % kBits<T>;
}

template <typename T>
T highProduct(T a, T b) {
  return static_cast<uint64_t>(a) * static_cast<uint64_t>(b) >> 32;
}

} // namespace rt::gfx942
