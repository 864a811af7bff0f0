// Vector instructions on integers and bits.

#include "bit_functions.h"
#include "lanewise.h"

#include <algorithm>
#include <limits>

namespace rt::gfx942 {
namespace {

using u16 = uint16_t;
using i16 = int16_t;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;

template <typename T>
T saturate(i64 value) {
  return std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

template <typename T>
void addComparisons(VectorOps op) {
  op("cmp_eq_%", [](T a, T b) { return a == b; });
  op("cmp_ne_%", [](T a, T b) { return a != b; });
  op("cmp_lt_%", [](T a, T b) { return a < b; });
  op("cmp_le_%", [](T a, T b) { return a <= b; });
  op("cmp_gt_%", [](T a, T b) { return a > b; });
  op("cmp_ge_%", [](T a, T b) { return a >= b; });
}

template <typename T>
void addArithmetic(VectorOps op) {
  addComparisons<T>(op);
  auto alsoPacked = [&](const std::string &pattern, auto function) {
    op(pattern.c_str(), function);
    if constexpr (sizeof(T) == 2)
      op.pair(("pk_" + pattern).c_str(), function);
  };
  alsoPacked("add_%", +[](T a, T b) -> T { return i64{a} + b; });
  alsoPacked("sub_%", +[](T a, T b) -> T { return i64{a} - b; });
  alsoPacked("add_% clamp", +[](T a, T b) { return saturate<T>(i64{a} + b); });
  alsoPacked("sub_% clamp", +[](T a, T b) { return saturate<T>(i64{a} - b); });
  alsoPacked("min_%", +[](T a, T b) { return std::min(a, b); });
  alsoPacked("max_%", +[](T a, T b) { return std::max(a, b); });
  op("subrev_%", [](T a, T b) -> T { return i64{b} - a; });
  op("subrev_% clamp", [](T a, T b) { return saturate<T>(i64{b} - a); });
  op("min3_%", [](T a, T b, T c) { return std::min({a, b, c}); });
  op("max3_%", [](T a, T b, T c) { return std::max({a, b, c}); });
  op("med3_%", [](T a, T b, T c) { return std::clamp(c, std::min(a, b), std::max(a, b)); });
  if constexpr (sizeof(T) == 2) {
    auto multiplyAdd = +[](T a, T b, T c) -> T { return i64{a} * b + c; };
    alsoPacked("mad_%", multiplyAdd);
    op("mad_legacy_%", multiplyAdd);
  }
}

template <typename T>
void addShifts(VectorOps op) {
  using Count = std::conditional_t<sizeof(T) == 2, u16, u32>;
  using Signed = std::make_signed_t<T>;
  auto left = [](Count n, T a) -> T { return a << n % kBits<T>; };
  auto right = [](Count n, T a) -> T { return a >> n % kBits<T>; };
  auto signedRight = [](Count n, Signed a) -> Signed { return a >> n % kBits<T>; };
  op("lshlrev_b%", left);
  op("lshrrev_b%", right);
  op("ashrrev_i%", signedRight);
  if constexpr (sizeof(T) == 2) {
    op.pair("pk_lshlrev_b%", left);
    op.pair("pk_lshrrev_b%", right);
    op.pair("pk_ashrrev_i%", signedRight);
  }
}

Flagged<u32> carrying(u64 wide) { return {static_cast<u32>(wide), wide >> 32 != 0}; }

template <typename T>
u64 product24(T a, T b) {
  return static_cast<u64>(bitField(a, 0, 24)) * static_cast<u64>(bitField(b, 0, 24));
}

/// Of the `Width`-bit fields of two words.
template <typename T, unsigned Width>
T dotProduct(T a, T b, T sum) {
  for (unsigned at = 0; at < 32; at += Width)
    sum = static_cast<u32>(sum) + static_cast<u32>(bitField(a, at, Width)) * bitField(b, at, Width);
  return sum;
}

void addMultiplications(VectorOps op) {
  auto low16 = [](u16 a, u16 b) -> u16 { return u32{a} * b; };
  op("mul_lo_u16", low16);
  op.pair("pk_mul_lo_u16", low16);
  op("mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  op("mul_hi_u32", highProduct<u32>);
  op("mul_hi_i32", highProduct<i32>);
  op("mul_u32_u24", [](u32 a, u32 b) -> u32 { return product24(a, b); });
  op("mul_i32_i24", [](i32 a, i32 b) -> i32 { return product24(a, b); });
  op("mul_hi_u32_u24", [](u32 a, u32 b) -> u32 { return product24(a, b) >> 32; });
  op("mul_hi_i32_i24", [](i32 a, i32 b) -> i32 { return product24(a, b) >> 32; });
  op("mad_u32_u24", [](u32 a, u32 b, u32 c) -> u32 { return product24(a, b) + c; });
  op("mad_i32_i24", [](i32 a, i32 b, i32 c) -> i32 { return product24(a, b) + c; });
  op("mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; });
  op("mad_i32_i16", [](i16 a, i16 b, u32 c) { return a * b + c; });
  op("mad_u64_u32", [](u32 a, u32 b, u64 c) {
    u64 sum = u64{a} * b + c;
    return Flagged<u64>{sum, sum < c};
  });
  op("mad_i64_i32", [](i32 a, i32 b, i64 c) {
    i64 sum = 0;
    bool overflows = __builtin_add_overflow(i64{a} * b, c, &sum);
    return Flagged<i64>{sum, (sum < 0) != overflows};
  });
  op("dot4_i32_i8", dotProduct<i32, 8>);
  op("dot4c_i32_i8", dotProduct<i32, 8>);
  op("dot4_u32_u8", dotProduct<u32, 8>);
}

u32 permuteBytes(u32 high, u32 low, u32 selectors) {
  u64 bytes = u64{high} << 32 | low;
  u32 result = 0;
  for (unsigned at = 0; at < 32; at += 8) {
    u32 selector = selectors >> at & 255;
    bool ones =
        selector > 12 || (selector >= 8 && selector < 12 && bytes >> (16 * selector - 113) & 1);
    result |= (selector < 8 ? bytes >> 8 * selector & 255 : ones ? 255 : 0) << at;
  }
  return result;
}

void addBitOps(VectorOps op) {
  for (const char *name : {"mov_b32", "accvgpr_read_b32", "accvgpr_write_b32", "accvgpr_mov_b32"})
    op(name, [](u32 a) { return a; });
  op("mov_b64", [](u64 a) { return a; });
  op("cndmask_b32", [](u32 a, u32 b, bool second) { return second ? b : a; });
  op("not_b32", [](u32 a) { return ~a; });
  op("and_b32", [](u32 a, u32 b) { return a & b; });
  op("or_b32", [](u32 a, u32 b) { return a | b; });
  op("xor_b32", [](u32 a, u32 b) { return a ^ b; });
  op("xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  op("or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
  op("and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
  op("lshl_or_b32", [](u32 a, u32 n, u32 c) { return a << n % 32 | c; });
  op("bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
  op("bfe_u32", [](u32 a, u32 offset, u32 width) { return bitField(a, offset, width % 32); });
  op("bfe_i32", [](i32 a, u32 offset, u32 width) { return bitField(a, offset, width % 32); });
  op("bfm_b32", bitMask<u32>);
  op("bfrev_b32", reverseBits<u32>);
  op("ffbh_u32", leadingZeros<u32>);
  op("ffbh_i32", leadingSignBits<i32>);
  op("ffbl_b32", trailingZeros<u32>);
  op("bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; });
  op("alignbit_b32", [](u32 a, u32 b, u32 n) -> u32 { return (u64{a} << 32 | b) >> n % 32; });
  op("alignbyte_b32", [](u32 a, u32 b, u32 n) -> u32 { return (u64{a} << 32 | b) >> n % 4 * 8; });
  op("perm_b32", permuteBytes);
}

void addSums(VectorOps op) {
  op("add_co_u32", [](u32 a, u32 b) { return carrying(u64{a} + b); });
  op("sub_co_u32", [](u32 a, u32 b) { return carrying(u64{a} - b); });
  op("subrev_co_u32", [](u32 a, u32 b) { return carrying(u64{b} - a); });
  op("addc_co_u32", [](u32 a, u32 b, bool carry) { return carrying(u64{a} + b + carry); });
  op("subb_co_u32", [](u32 a, u32 b, bool borrow) { return carrying(u64{a} - b - borrow); });
  op("subbrev_co_u32", [](u32 a, u32 b, bool borrow) { return carrying(u64{b} - a - borrow); });
  op("add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  op("xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  op("sad_u32", [](u32 a, u32 b, u32 c) { return std::max(a, b) - std::min(a, b) + c; });
  op("add_lshl_u32", [](u32 a, u32 b, u32 n) { return (a + b) << n % 32; });
  op("lshl_add_u32", [](u32 a, u32 n, u32 c) { return (a << n % 32) + c; });
  op("lshl_add_u64", [](u64 a, u32 n, u64 c) { return (a << n % 8) + c; });
  op("cvt_pk_u16_u32", [](u32 a, u32 b) { return saturate<u16>(a) | u32{saturate<u16>(b)} << 16; });
  op("cvt_pk_i16_i32",
     [](i32 a, i32 b) -> u32 { return (saturate<i16>(a) & 0xffff) | saturate<i16>(b) << 16; });
}

/// Those that know which lane they are in, or have two results.
void addLaneOps(VectorOps op) {
  op.add("readfirstlane_b32", [](Wave &wave, const Instruction &instruction) {
    unsigned lane = std::countr_zero(wave.exec()) % kLanes;
    wave.setScalar(instruction.operands[0], readLanes<u32>(wave, instruction.operands[1])[lane]);
  });
  op.add("readlane_b32", [](Wave &wave, const Instruction &instruction) {
    unsigned lane = wave.uniform<u32>(instruction.operands[2]) % kLanes;
    wave.setScalar(instruction.operands[0], wave.vectors[instruction.operands[1].index][lane]);
  });
  op.add("writelane_b32", [](Wave &wave, const Instruction &instruction) {
    unsigned lane = wave.uniform<u32>(instruction.operands[2]) % kLanes;
    wave.vectors[instruction.operands[0].index][lane] = wave.uniform<u32>(instruction.operands[1]);
  });
  for (unsigned shift : {0, 32})
    op.add(shift ? "mbcnt_hi_u32_b32" : "mbcnt_lo_u32_b32",
           [shift](Wave &wave, const Instruction &instruction) {
             Lanes<u32> masks = readLanes<u32>(wave, instruction.operands[1]);
             Lanes<u32> counts = readLanes<u32>(wave, instruction.operands[2]);
             for (unsigned lane = 0; lane < kLanes; ++lane)
               counts[lane] += std::popcount(u64{masks[lane]} << shift & bitMask<u64>(lane, 0));
             writeLanes(wave, instruction, instruction.operands[0], counts);
           });
  op.add("swap_b32", [](Wave &wave, const Instruction &instruction) {
    forEachLane(wave.exec(), [&](int lane) {
      std::swap(wave.vectors[instruction.operands[0].index][lane],
                wave.vectors[instruction.operands[1].index][lane]);
    });
  });
  op.add("pk_mov_b32", [](Wave &wave, const Instruction &instruction) {
    auto source = [&](int i) {
      bool high = instruction.opSel >> i & 1;
      return readLanes<u32>(wave, halfOf(instruction.operands[1 + i], 4, high, false));
    };
    Lanes<u32> halves[] = {source(0), source(1)};
    for (bool high : {false, true})
      writeLanes(wave, instruction, halfOf(instruction.operands[0], 4, high, false), halves[high]);
  });
}

} // namespace

void addIntegerOps(Opcodes &opcodes) {
  VectorOps op(opcodes);
  addArithmetic<u16>(op.of("u16"));
  addArithmetic<i16>(op.of("i16"));
  addArithmetic<u32>(op.of("u32"));
  addArithmetic<i32>(op.of("i32"));
  addComparisons<u64>(op.of("u64"));
  addComparisons<i64>(op.of("i64"));
  addShifts<u16>(op.of("16"));
  addShifts<u32>(op.of("32"));
  addShifts<u64>(op.of("64"));
  addMultiplications(op);
  addBitOps(op);
  addSums(op);
  addLaneOps(op);
}

} // namespace rt::gfx942
