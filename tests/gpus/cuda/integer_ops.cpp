// Integers, bits, predicates and moves.

#include "opcodes.h"

#include <algorithm>

namespace rt::ptx {
namespace {

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

__extension__ using Signed128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;

uint64_t lowBits(uint32_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

template <typename T>
std::string nameOf() {
  return (std::is_signed_v<T> ? "s" : "u") + std::to_string(kBits<T>);
}

template <typename T>
T extractField(T value, uint32_t position, uint32_t length) {
  if (length == 0)
    return 0;
  const uint32_t first = std::min(position, kBits<T>);
  const uint32_t present = std::min(length, kBits<T> - first);
  const uint64_t field = present ? static_cast<uint64_t>(value) >> first & lowBits(present) : 0;
  const bool isNegative =
      std::is_signed_v<T> && (value >> std::min(position + length - 1, kBits<T> - 1) & 1);
  return static_cast<T>(isNegative ? field | ~lowBits(present) : field);
}

uint32_t permuteBytes(uint32_t low, uint32_t high, uint32_t selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    const uint32_t byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

template <typename T, typename Wide>
void addArithmetic(Opcodes &op) {
  op.setType(nameOf<T>());
  op("add.%", [](T a, T b) -> T { return a + b; });
  op("sub.%", [](T a, T b) -> T { return a - b; });
  op("mul.lo.%", [](T a, T b) -> T { return a * b; });
  op("mul.hi.%", [](T a, T b) -> T { return Wide{a} * b >> kBits<T>; });
  op("mad.lo.%", [](T a, T b, T c) -> T { return a * b + c; });
  if constexpr (sizeof(T) < 8) {
    op("mul.wide.%", [](T a, T b) -> Wide { return Wide{a} * b; });
    op("mad.wide.%", [](T a, T b, Wide c) -> Wide { return Wide{a} * b + c; });
  }
  // A division by zero gives any number, and no fault.
  op("div.%", [](T a, T b) -> T {
    return b == 0 ? T(kGarbage) : std::is_signed_v<T> && b == T(-1) ? -a : a / b;
  });
  op("rem.%", [](T a, T b) -> T {
    return b == 0 ? T(kGarbage) : std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
  });
  op("min.%", [](T a, T b) -> T { return std::min(a, b); });
  op("max.%", [](T a, T b) -> T { return std::max(a, b); });
  op("shr.%", [](T a, uint32_t n) -> T { return Wide{a} >> std::min(n, kBits<T>); });
  op("bfe.%", [](T a, uint8_t position, uint8_t n) { return extractField(a, position, n); });
  op("setp.eq.%", [](T a, T b) { return a == b; });
  op("setp.ne.%", [](T a, T b) { return a != b; });
  op("setp.lt.%", [](T a, T b) { return a < b; });
  op("setp.le.%", [](T a, T b) { return a <= b; });
  op("setp.gt.%", [](T a, T b) { return a > b; });
  op("setp.ge.%", [](T a, T b) { return a >= b; });
  if constexpr (std::is_signed_v<T>) {
    op("neg.%", [](T a) -> T { return -a; });
    op("abs.%", [](T a) -> T { return a < 0 ? -a : a; });
  }
  if constexpr (sizeof(T) == 4) {
    op("szext.wrap.%", [](T a, uint32_t n) { return extractField(a, 0, n % 32); });
    op("szext.clamp.%", [](T a, uint32_t n) { return extractField(a, 0, std::min(n, 32U)); });
  }
}

template <typename T>
void addBitOps(Opcodes &op) {
  op.setType("b" + std::to_string(kBits<T>));
  op("shl.%", [](T a, uint32_t n) -> T { return n >= kBits<T> ? 0 : a << n; });
  op("shr.%", [](T a, uint32_t n) -> T { return n >= kBits<T> ? 0 : a >> n; });
  op("setp.eq.%", [](T a, T b) { return a == b; });
  op("setp.ne.%", [](T a, T b) { return a != b; });
  op("popc.%", [](T a) { return std::popcount(a); });
  op("clz.%", [](T a) { return std::countl_zero(a); });
  op("brev.%", [](T a) {
    T reversed = 0;
    for (uint32_t i = 0; i < kBits<T>; ++i)
      reversed = reversed << 1 | (a >> i & 1);
    return reversed;
  });
  op("bfi.%", [](T field, T base, uint8_t position, uint8_t length) -> T {
    if (position >= kBits<T>)
      return base;
    const uint64_t mask = lowBits(length) << position;
    return (base & ~mask) | (uint64_t{field} << position & mask);
  });
}

/// Those that do the same to every bit, and so serve any type.
void addTypelessOps(Opcodes &op) {
  for (const char *type : {"pred", "b16", "b32", "b64"}) {
    op.setType(type);
    op("and.%", [](uint64_t a, uint64_t b) { return a & b; });
    op("or.%", [](uint64_t a, uint64_t b) { return a | b; });
    op("xor.%", [](uint64_t a, uint64_t b) { return a ^ b; });
    op("not.%", [](uint64_t a) { return ~a; });
  }
  for (const char *type :
       {"pred", "b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64", "f32", "f64"}) {
    op.setType(type);
    op("mov.%", [](uint64_t a) { return a; });
    op("selp.%", [](uint64_t a, uint64_t b, bool first) { return first ? a : b; });
  }
}

template <unsigned Parts, unsigned Width>
void split(Warp &warp, const Instruction &instruction) {
  forEachLane(warp.active, [&](unsigned lane) {
    const uint64_t whole = warp.operand(instruction, Parts)[lane];
    for (unsigned part = 0; part < Parts; ++part)
      warp.operand(instruction, part)[lane] = whole >> Width * part;
  });
}

void addPackingMoves(Opcodes &op) {
  op("mov.b32.join2", [](uint16_t low, uint16_t high) { return uint32_t{high} << 16 | low; });
  op("mov.b64.join2", [](uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; });
  op("mov.b64.join4", [](uint16_t a, uint16_t b, uint16_t c, uint16_t d) {
    return uint64_t{d} << 48 | uint64_t{c} << 32 | uint64_t{b} << 16 | a;
  });
  op.add("mov.b32.split2", {split<2, 16>, 3});
  op.add("mov.b64.split2", {split<2, 32>, 3});
  op.add("mov.b64.split4", {split<4, 16>, 5});
}

template <typename From, typename... To>
void addConversionsFrom(Opcodes &op) {
  op.setType(nameOf<From>());
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers
  (op("cvt." + nameOf<To>() + ".%", [](From a) { return static_cast<To>(a); }), ...);
}

template <typename... Types>
void addConversions(Opcodes &op) {
  (addConversionsFrom<Types, Types...>(op), ...);
}

void addWordOps(Opcodes &op) {
  using Word = uint32_t;
  op("prmt.b32", [](Word a, Word b, Word selectors) { return permuteBytes(a, b, selectors); });
  op("shf.l.wrap.b32",
     [](Word low, Word high, Word n) { return (uint64_t{high} << 32 | low) << n % 32 >> 32; });
  op("shf.r.wrap.b32",
     [](Word low, Word high, Word n) { return (uint64_t{high} << 32 | low) >> n % 32; });
  op("shf.l.clamp.b32", [](Word low, Word high, Word n) {
    return (uint64_t{high} << 32 | low) << std::min(n, 32U) >> 32;
  });
  op("shf.r.clamp.b32",
     [](Word low, Word high, Word n) { return (uint64_t{high} << 32 | low) >> std::min(n, 32U); });
  op("max.relu.s32", [](int32_t a, int32_t b) { return std::max({a, b, 0}); });
  op("min.relu.s32", [](int32_t a, int32_t b) { return std::max(std::min(a, b), 0); });
}

} // namespace

void addIntegerOps(Opcodes &op) {
  addArithmetic<int16_t, int32_t>(op);
  addArithmetic<uint16_t, uint32_t>(op);
  addArithmetic<int32_t, int64_t>(op);
  addArithmetic<uint32_t, uint64_t>(op);
  addArithmetic<int64_t, Signed128>(op);
  addArithmetic<uint64_t, Unsigned128>(op);
  addBitOps<uint16_t>(op);
  addBitOps<uint32_t>(op);
  addBitOps<uint64_t>(op);
  addTypelessOps(op);
  addPackingMoves(op);
  addConversions<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(op);
  addWordOps(op);
}

} // namespace rt::ptx
