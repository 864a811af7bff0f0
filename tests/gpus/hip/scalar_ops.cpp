// The scalar unit: arithmetic that is the same for all lanes, and control flow.

#include "bit_functions.h"
#include "wave.h"

namespace rt::gfx942 {
namespace {

using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;

/// What an operation does to the condition code, beyond what its function does.
enum class Sets : uint8_t { Nothing, NonZero };

template <typename Result, typename A>
Handler scalar(Sets sets, Result (*function)(A)) {
  return [=](Wave &wave, const Instruction &instruction) {
    Result result = function(wave.uniform<A>(instruction.operands[1]));
    wave.setScalar(instruction.operands[0], result);
    wave.scc = sets == Sets::NonZero ? result != 0 : wave.scc;
  };
}

template <typename Result, typename A, typename B>
Handler scalar(Sets sets, Result (*function)(A, B)) {
  return [=](Wave &wave, const Instruction &instruction) {
    Result result = function(wave.uniform<A>(instruction.operands[1]),
                             wave.uniform<B>(instruction.operands[2]));
    wave.setScalar(instruction.operands[0], result);
    wave.scc = sets == Sets::NonZero ? result != 0 : wave.scc;
  };
}

template <typename T>
Handler scalar(Sets, T (*function)(T, T, bool &scc)) {
  return [=](Wave &wave, const Instruction &instruction) {
    wave.setScalar(instruction.operands[0],
                   function(wave.uniform<T>(instruction.operands[1]),
                            wave.uniform<T>(instruction.operands[2]), wave.scc));
  };
}

struct ScalarOps {
  Opcodes &opcodes;
  const char *type = "";

  /// `type` is added to the name.
  [[gnu::noinline]] void add(const char *name, Handler handler) const {
    opcodes[std::string("s_") + name + type] = std::move(handler);
  }
  template <typename Function>
  void plain(const char *name, Function function) const {
    add(name, scalar(Sets::Nothing, +function));
  }
  template <typename Function>
  void tested(const char *name, Function function) const {
    add(name, scalar(Sets::NonZero, +function));
  }
};

template <typename T>
void addBitOps(const ScalarOps &ops) {
  ops.plain("mov_b", [](T a) { return a; });
  ops.plain("cselect_b", [](T a, T b, bool &scc) { return scc ? a : b; });
  ops.tested("not_b", [](T a) { return ~a; });
  ops.plain("brev_b", reverseBits<T>);
  ops.tested("bcnt1_i32_b", [](T a) { return std::popcount(a); });
  ops.plain("ff1_i32_b", trailingZeros<T>);
  ops.plain("flbit_i32_b", leadingZeros<T>);
  ops.plain("bfm_b", bitMask<T>);
  ops.tested("lshl_b", [](T a, u32 n) { return a << n % kBits<T>; });
  ops.tested("lshr_b", [](T a, u32 n) { return a >> n % kBits<T>; });
  using Signed = std::make_signed_t<T>;
  ops.tested("ashr_i", [](Signed a, u32 n) { return a >> n % kBits<T>; });
  ops.tested("bfe_u", [](T a, u32 field) { return bitField(a, field, field >> 16 & 127); });
  ops.tested("bfe_i", [](Signed a, u32 field) { return bitField(a, field, field >> 16 & 127); });

  for (bool one : {false, true}) {
    ops.add(one ? "bitset1_b" : "bitset0_b", [one](Wave &wave, const Instruction &instruction) {
      T bit = T{1} << wave.uniform<u32>(instruction.operands[1]) % kBits<T>;
      T old = wave.uniform<T>(instruction.operands[0]);
      wave.setScalar(instruction.operands[0], one ? old | bit : old & ~bit);
    });
    ops.add(one ? "bitcmp1_b" : "bitcmp0_b", [one](Wave &wave, const Instruction &instruction) {
      u32 bit = wave.uniform<u32>(instruction.operands[1]) % kBits<T>;
      wave.scc = (wave.uniform<T>(instruction.operands[0]) >> bit & 1) == one;
    });
  }

  const std::pair<std::string, T (*)(T, T)> logic[] = {
      {"and", [](T a, T b) { return a & b; }},    {"or", [](T a, T b) { return a | b; }},
      {"xor", [](T a, T b) { return a ^ b; }},    {"andn2", [](T a, T b) { return a & ~b; }},
      {"orn2", [](T a, T b) { return a | ~b; }},  {"nand", [](T a, T b) { return ~(a & b); }},
      {"nor", [](T a, T b) { return ~(a | b); }}, {"xnor", [](T a, T b) { return ~(a ^ b); }}};
  for (const auto &[name, function] : logic) {
    ops.tested((name + "_b").c_str(), function);
    if constexpr (sizeof(T) == 8)
      ops.add((name + "_saveexec_b").c_str(),
              [combine = function](Wave &wave, const Instruction &instruction) {
                u64 old = wave.exec();
                wave.setPair(kExec, combine(wave.uniform<u64>(instruction.operands[1]), old));
                wave.setScalar(instruction.operands[0], old);
                wave.scc = wave.exec() != 0;
              });
  }
}

template <typename T>
void addComparisons(const ScalarOps &ops) {
  const std::pair<std::string, bool (*)(T, T)> comparisons[] = {
      {"eq_", [](T a, T b) { return a == b; }}, {"lg_", [](T a, T b) { return a != b; }},
      {"lt_", [](T a, T b) { return a < b; }},  {"le_", [](T a, T b) { return a <= b; }},
      {"gt_", [](T a, T b) { return a > b; }},  {"ge_", [](T a, T b) { return a >= b; }}};
  using Immediate = std::conditional_t<std::is_signed_v<T>, int16_t, uint16_t>;
  for (const auto &[name, function] : comparisons)
    for (bool immediate : {false, true})
      ops.add(((immediate ? "cmpk_" : "cmp_") + name).c_str(),
              [compare = function, immediate](Wave &wave, const Instruction &instruction) {
                T b = wave.uniform<T>(instruction.operands[1]);
                wave.scc = compare(wave.uniform<T>(instruction.operands[0]),
                                   immediate ? static_cast<Immediate>(b) : b);
              });
  ops.plain("min_", [](T a, T b, bool &scc) { return (scc = a < b) ? a : b; });
  ops.plain("max_", [](T a, T b, bool &scc) { return (scc = a > b) ? a : b; });
}

/// The low word, with whether there is more as the carry.
u32 carrying(u64 wide, bool &scc) {
  scc = wide >> 32;
  return wide;
}

i32 overflowing(i64 wide, bool &scc) {
  scc = wide != static_cast<i32>(wide);
  return static_cast<i32>(wide);
}

template <unsigned Shift>
u32 shiftAndAdd(u32 a, u32 b, bool &scc) {
  return carrying((u64{a} << Shift) + b, scc);
}

void addArithmetic(const ScalarOps &ops) {
  ops.plain("add_u32", shiftAndAdd<0>);
  ops.plain("lshl1_add_u32", shiftAndAdd<1>);
  ops.plain("lshl2_add_u32", shiftAndAdd<2>);
  ops.plain("lshl3_add_u32", shiftAndAdd<3>);
  ops.plain("lshl4_add_u32", shiftAndAdd<4>);
  ops.plain("addc_u32", [](u32 a, u32 b, bool &scc) { return carrying(u64{a} + b + scc, scc); });
  ops.plain("sub_u32", [](u32 a, u32 b, bool &scc) { return carrying(u64{a} - b, scc); });
  ops.plain("subb_u32", [](u32 a, u32 b, bool &scc) { return carrying(u64{a} - b - scc, scc); });
  ops.plain("add_i32", [](i32 a, i32 b, bool &scc) { return overflowing(i64{a} + b, scc); });
  ops.plain("sub_i32", [](i32 a, i32 b, bool &scc) { return overflowing(i64{a} - b, scc); });
  ops.plain("mul_i32", [](u32 a, u32 b) { return a * b; });
  ops.plain("mul_hi_u32", highProduct<u32>);
  ops.plain("mul_hi_i32", highProduct<i32>);
  ops.tested("abs_i32", [](u32 a) { return a >> 31 ? -a : a; });
  ops.tested("absdiff_i32", [](u32 a, u32 b) { return (a - b) >> 31 ? b - a : a - b; });
  ops.plain("flbit_i32", leadingSignBits<i32>);
  ops.plain("flbit_i32_i64", leadingSignBits<i64>);
  ops.plain("sext_i32_i8", [](i32 a) { return bitField(a, 0, 8); });
  ops.plain("sext_i32_i16", [](i32 a) { return bitField(a, 0, 16); });
  ops.plain("movk_i32", [](i32 a) { return bitField(a, 0, 16); });
  ops.plain("pack_ll_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | b << 16; });
  ops.plain("pack_lh_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); });
  ops.plain("pack_hh_b32_b16", [](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); });
  for (bool adds : {false, true})
    ops.add(adds ? "addk_i32" : "mulk_i32", [adds](Wave &wave, const Instruction &instruction) {
      i64 a = wave.uniform<i32>(instruction.operands[0]);
      i64 b = static_cast<int16_t>(instruction.operands[1].asWord);
      wave.setScalar(instruction.operands[0], adds ? overflowing(a + b, wave.scc) : a * b);
    });
}

void addControl(const ScalarOps &ops) {
  const std::pair<const char *, bool (*)(const Wave &)> branches[] = {
      {"branch", [](const Wave &) { return true; }},
      {"cbranch_scc0", [](const Wave &wave) { return !wave.scc; }},
      {"cbranch_scc1", [](const Wave &wave) { return wave.scc; }},
      {"cbranch_vccz", [](const Wave &wave) { return wave.pair(kVcc) == 0; }},
      {"cbranch_vccnz", [](const Wave &wave) { return wave.pair(kVcc) != 0; }},
      {"cbranch_execz", [](const Wave &wave) { return wave.exec() == 0; }},
      {"cbranch_execnz", [](const Wave &wave) { return wave.exec() != 0; }}};
  for (const auto &[name, condition] : branches)
    ops.add(name, [taken = condition](Wave &wave, const Instruction &instruction) {
      if (taken(wave))
        wave.pc += i64{4} * static_cast<int16_t>(instruction.operands[0].asWord);
    });
  ops.add("getpc_b64", [](Wave &wave, const Instruction &instruction) {
    wave.setScalar(instruction.operands[0], wave.pc);
  });
  ops.add("setpc_b64", [](Wave &wave, const Instruction &instruction) {
    wave.pc = wave.uniform<u64>(instruction.operands[0]);
  });
  ops.add("swappc_b64", [](Wave &wave, const Instruction &instruction) {
    u64 target = wave.uniform<u64>(instruction.operands[1]);
    wave.setScalar(instruction.operands[0], wave.pc);
    wave.pc = target;
  });
  ops.add("set_gpr_idx_on", [](Wave &wave, const Instruction &instruction) {
    wave.scalars[kM0] = wave.uniform<u32>(instruction.operands[0]) & 255;
    wave.indexedOperands = instruction.operands[1].asWord;
  });
  ops.add("set_gpr_idx_off", [](Wave &wave, const Instruction &) { wave.indexedOperands = 0; });
  ops.add("barrier", [](Wave &wave, const Instruction &) { wave.state = Wave::AtBarrier; });
  ops.add("endpgm", [](Wave &wave, const Instruction &) { wave.state = Wave::Ended; });
  ops.add("trap", [](Wave &, const Instruction &) { throw Fault("the kernel trapped"); });

  // Every instruction completes at once, and there are no caches.
  for (const char *name : {"s_nop", "s_waitcnt", "s_sleep", "s_setprio", "s_dcache_wb",
                           "s_dcache_inv", "buffer_wbl2", "buffer_inv", "v_nop"})
    ops.opcodes[name] = [](Wave &, const Instruction &) {};
}

} // namespace

void addScalarOps(Opcodes &opcodes) {
  addBitOps<u32>({opcodes, "32"});
  addBitOps<u64>({opcodes, "64"});
  addComparisons<u32>({opcodes, "u32"});
  addComparisons<i32>({opcodes, "i32"});
  addComparisons<u64>({opcodes, "u64"});
  addArithmetic({opcodes});
  addControl({opcodes});
}

} // namespace rt::gfx942
