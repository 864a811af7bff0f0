#include "values/element.h"

#include "failure.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace rt::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

/// In the order of rt_element_type.
constexpr auto kElements = std::to_array<Element>({
    {RT_BOOL, "i1", Kind::Bool, 1},
    {RT_I8, "i8", Kind::Signed, 1},
    {RT_I16, "i16", Kind::Signed, 2},
    {RT_I32, "i32", Kind::Signed, 4},
    {RT_I64, "i64", Kind::Signed, 8},
    {RT_U8, "ui8", Kind::Unsigned, 1},
    {RT_U16, "ui16", Kind::Unsigned, 2},
    {RT_U32, "ui32", Kind::Unsigned, 4},
    {RT_U64, "ui64", Kind::Unsigned, 8},
    {RT_INDEX, "index", Kind::Signed, 8},
    {RT_F16, "f16", Kind::Float, 2, 10},
    {RT_BF16, "bf16", Kind::Float, 2, 7},
    {RT_F32, "f32", Kind::Float, 4, 23},
    {RT_F64, "f64", Kind::Float, 8, 52},
    {RT_COMPLEX_F32, "complex<f32>", Kind::Complex, 8, 23},
    {RT_COMPLEX_F64, "complex<f64>", Kind::Complex, 16, 52},
});

constexpr auto kShortNames = std::to_array<std::pair<std::string_view, rt_element_type>>({
    {"bool", RT_BOOL},
    {"si8", RT_I8},
    {"si16", RT_I16},
    {"si32", RT_I32},
    {"si64", RT_I64},
    {"u8", RT_U8},
    {"u16", RT_U16},
    {"u32", RT_U32},
    {"u64", RT_U64},
    {"c64", RT_COMPLEX_F32},
    {"c128", RT_COMPLEX_F64},
});

/// The layout of f16 or bf16, for which C++20 has no types.
class HalfFormat {
public:
  explicit HalfFormat(int fractionBits)
      : fractionBits_(fractionBits), one_(1 << fractionBits), infinity_(kSign - one_),
        lowestExponent_(2 - (1 << (14 - fractionBits))) {}

  double decode(uint16_t bits) const {
    int magnitude = bits & ~kSign;
    int field = magnitude >> fractionBits_;
    int significand = magnitude % one_ + (field > 0 ? one_ : 0);
    double number =
        std::ldexp(significand, lowestExponent_ + std::max(field - 1, 0) - fractionBits_);
    if (magnitude >= infinity_)
      number = magnitude == infinity_ ? INFINITY : NAN;
    return (bits & kSign) != 0 ? -number : number;
  }

  uint16_t encode(double number) const {
    int magnitude = std::isnan(number) ? infinity_ + one_ / 2 : infinity_;
    if (std::isfinite(number)) {
      int exponent = std::max(std::ilogb(number), lowestExponent_);
      // A significand that rounds up to the next power of two carries into the exponent's field.
      int significand =
          static_cast<int>(std::nearbyint(std::ldexp(std::abs(number), fractionBits_ - exponent)));
      magnitude = std::min((exponent - lowestExponent_) * one_ + significand, infinity_);
    }
    return static_cast<uint16_t>(magnitude | (std::signbit(number) ? kSign : 0));
  }

private:
  static constexpr int kSign = 0x8000;
  int fractionBits_, one_, infinity_, lowestExponent_;
};

double loadReal(const Element &element, const std::byte *at) {
  uint64_t bits = loadInteger(element, at);
  if (element.type == RT_F64)
    return std::bit_cast<double>(bits);
  if (element.type == RT_F32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return HalfFormat(element.fractionBits).decode(static_cast<uint16_t>(bits));
}

void storeReal(const Element &element, std::byte *at, double number) {
  if (element.type == RT_F64)
    storeInteger(element, at, std::bit_cast<uint64_t>(number));
  else if (element.type == RT_F32)
    storeInteger(element, at, std::bit_cast<uint32_t>(static_cast<float>(number)));
  else
    storeInteger(element, at, HalfFormat(element.fractionBits).encode(number));
}

} // namespace

std::span<const Element> allElements() { return kElements; }

const Element &elementOf(rt_element_type type) {
  if (type < RT_BOOL || type > kElements.back().type)
    throw Failure(Exit::Internal, "unknown element type " + std::to_string(type));
  return kElements[type - RT_BOOL];
}

const Element *findElement(std::string_view name) {
  for (const Element &element : kElements)
    if (element.name == name)
      return &element;
  for (const auto &[shortName, type] : kShortNames)
    if (shortName == name)
      return &elementOf(type);
  return nullptr;
}

const Element &partOf(const Element &element) {
  if (element.type == RT_COMPLEX_F32)
    return elementOf(RT_F32);
  return elementOf(element.type == RT_COMPLEX_F64 ? RT_F64 : element.type);
}

uint64_t loadInteger(const Element &element, const std::byte *at) {
  uint64_t bits = 0;
  std::memcpy(&bits, at, element.size);
  if (element.kind != Kind::Signed)
    return bits;
  size_t spare = 64 - 8 * element.size;
  return static_cast<uint64_t>(static_cast<int64_t>(bits << spare) >> spare);
}

void storeInteger(const Element &element, std::byte *at, uint64_t bits) {
  std::memcpy(at, &bits, element.size);
}

std::complex<double> loadNumber(const Element &element, const std::byte *at) {
  const Element &part = partOf(element);
  return {loadReal(part, at), element.kind == Kind::Complex ? loadReal(part, at + part.size) : 0.0};
}

void storeNumber(const Element &element, std::byte *at, std::complex<double> number) {
  const Element &part = partOf(element);
  storeReal(part, at, number.real());
  if (element.kind == Kind::Complex)
    storeReal(part, at + part.size, number.imag());
}

double roundTo(const Element &element, double number) {
  std::array<std::byte, sizeof(double)> stored{};
  storeReal(element, stored.data(), number);
  return loadReal(element, stored.data());
}

} // namespace rt::cli
