#include "lanewise.h"

namespace rt::gfx942 {
namespace {

template <typename T>
constexpr bool kIsFloat = std::is_floating_point_v<T> || std::is_same_v<T, Half>;

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;

Lanes<uint32_t> readWords(const Wave &wave, const Operand &operand, bool half, const Dpp *dpp) {
  Lanes<uint32_t> words;
  if (operand.kind == Operand::Vector)
    words = wave.vectors[operand.index];
  else if (half && operand.kind == Operand::Constant)
    words.fill(operand.asHalves);
  else
    words.fill(wave.uniform<uint32_t>(operand));

  if (dpp) {
    Lanes<uint32_t> own = words;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      int8_t source = dpp->source[lane];
      words[lane] = source >= 0 && (wave.exec() >> source & 1) ? own[source] : 0;
    }
  }
  if (operand.width < 32) {
    unsigned above = 32 - operand.width - operand.shift, unused = 32 - operand.width;
    for (uint32_t &word : words)
      word = operand.signExtends ? static_cast<int32_t>(word << above) >> unused
                                 : word << above >> unused;
  }
  return words;
}

uint64_t writtenLanes(const Wave &wave, const Instruction &instruction) {
  uint64_t lanes = wave.exec();
  for (const Dpp &dpp : instruction.dpp) {
    lanes &= dpp.enabled;
    for (unsigned lane = 0; lane < kLanes && !dpp.readsZero; ++lane)
      if (dpp.source[lane] < 0 || !(wave.exec() >> dpp.source[lane] & 1))
        lanes &= ~(uint64_t{1} << lane);
  }
  return lanes;
}

void writeWords(Lanes<uint32_t> &target, const Operand &operand, uint64_t lanes,
                Lanes<uint32_t> &words) {
  if (operand.width < 32) {
    uint32_t field = ((1U << operand.width) - 1) << operand.shift;
    uint32_t sign = 1U << (operand.shift + operand.width - 1);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      uint32_t &word = words[lane];
      word = word << operand.shift & field;
      if (operand.keepsOtherBits)
        word |= target[lane] & ~field;
      else if (operand.signExtends && (word & sign))
        word |= -sign;
    }
  }
  if (lanes == ~uint64_t{0})
    target = words;
  else
    forEachLane(lanes, [&](int lane) { target[lane] = words[lane]; });
}

} // namespace

Operand halfOf(Operand operand, size_t bytes, bool high, bool negated) {
  operand.negated = negated;
  if (bytes == 2) {
    operand.width = 16;
    operand.shift = high ? 16 : 0;
    operand.keepsOtherBits = true;
  } else if (high) {
    ++operand.index;
    bool negativeInteger = operand.asUnsigned >> 32 == UINT32_MAX;
    operand.asWord = negativeInteger ? UINT32_MAX : 0;
  }
  return operand;
}

template <typename T>
Lanes<T> readLanes(const Wave &wave, const Operand &operand, const Dpp *exchange) {
  using Bits = BitsOf<T>;
  Lanes<Bits> bits;
  if constexpr (sizeof(T) < 8) {
    Lanes<uint32_t> words = readWords(wave, operand, std::is_same_v<T, Half>, exchange);
    std::copy(words.begin(), words.end(), bits.begin());
  } else if (exchange) {
    throw Fault("the interpreter has no 64-bit DPP");
  } else if (operand.kind == Operand::Vector) {
    const Lanes<uint32_t> *words = &wave.vectors[operand.index];
    for (unsigned lane = 0; lane < kLanes; ++lane)
      bits[lane] = words[0][lane] | uint64_t{words[1][lane]} << 32;
  } else if constexpr (kIsFloat<T>) {
    bits.fill(operand.kind == Operand::Constant ? operand.asDouble : wave.uniform<Bits>(operand));
  } else {
    bits.fill(wave.uniform<T>(operand));
  }
  if (operand.absolute || operand.negated) {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
    for (Bits &value : bits)
      value = (operand.absolute ? value & ~kSign : value) ^ (operand.negated ? kSign : 0);
  }
  return std::bit_cast<Lanes<T>>(bits);
}

template <>
Lanes<bool> readLanes<bool>(const Wave &wave, const Operand &operand, const Dpp *) {
  auto mask = wave.uniform<uint64_t>(operand);
  Lanes<bool> flags;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    flags[lane] = mask >> lane & 1;
  return flags;
}

template <typename T>
void writeLanes(Wave &wave, const Instruction &instruction, const Operand &operand,
                Lanes<T> &values) {
  if (instruction.clamps || instruction.outputScale != 1) {
    if constexpr (!kIsFloat<T>)
      throw Fault("the interpreter has no output modifiers for this integer operation");
    for (T &value : values) {
      value *= static_cast<T>(instruction.outputScale);
      if (instruction.clamps)
        value = value > 1 ? T(1) : value > 0 ? value : T(0);
    }
  }
  auto bits = std::bit_cast<Lanes<BitsOf<T>>>(values);
  uint64_t lanes = writtenLanes(wave, instruction);
  for (unsigned word = 0; word < (sizeof(T) + 3) / 4; ++word) {
    Lanes<uint32_t> words;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      words[lane] = uint64_t{bits[lane]} >> (32 * word);
    writeWords(wave.vectors[operand.index + word], operand, lanes, words);
  }
}

template <>
void writeLanes<bool>(Wave &wave, const Instruction &, const Operand &operand,
                      Lanes<bool> &values) {
  uint64_t mask = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    mask |= uint64_t{values[lane]} << lane;
  wave.setScalar(operand, mask & wave.exec());
}

#define INSTANTIATE(T)                                                                             \
  template Lanes<T> readLanes<T>(const Wave &, const Operand &, const Dpp *);                      \
  template void writeLanes<T>(Wave &, const Instruction &, const Operand &, Lanes<T> &);
INSTANTIATE(uint16_t)
INSTANTIATE(int16_t)
INSTANTIATE(uint32_t)
INSTANTIATE(int32_t)
INSTANTIATE(uint64_t)
INSTANTIATE(int64_t)
INSTANTIATE(Half)
INSTANTIATE(float)
INSTANTIATE(double)

} // namespace rt::gfx942
