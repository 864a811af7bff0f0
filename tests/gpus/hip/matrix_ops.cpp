// The MFMA instructions that make one block of 16 by 16 sums, D = C + A * B. The positions of the
// elements are those of the ISA's "general input layout" and "general output layout".

#include "lanewise.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace rt::gfx942 {
namespace {

constexpr unsigned kSide = 16;
constexpr unsigned kLaneGroups = kLanes / kSide;

struct BrainFloat {
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

/// Item number `item` of a lane, where items are packed into consecutive registers.
template <typename T>
T itemOf(const Wave &wave, const Operand &operand, unsigned lane, unsigned item) {
  const size_t first = item * sizeof(T);
  uint64_t bits = 0;
  if (operand.kind == Operand::Constant) {
    bits = sizeof(T) == 8 ? operand.asDouble : operand.asWord;
  } else {
    bits = wave.vectors[operand.index + first / 4][lane];
    if (sizeof(T) == 8)
      bits |= uint64_t{wave.vectors[operand.index + first / 4 + 1][lane]} << 32;
  }
  bits >>= 8 * (first % 4);
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename Sum>
Sum multiplyAdd(Sum a, Sum b, Sum sum) {
  if constexpr (std::is_floating_point_v<Sum>)
    return std::fma(a, b, sum);
  else
    return sum + a * b;
}

template <typename Element, typename Sum, unsigned Depth>
void multiplyMatrices(Wave &wave, const Instruction &instruction) {
  // Hardware ignores the mask, and so would read and write the registers of idle lanes.
  if (wave.exec() != ~uint64_t{0})
    throw Fault("a matrix instruction needs all lanes of its wave");
  const Operand &d = instruction.operands.at(0), &c = instruction.operands.at(3);
  constexpr unsigned kDepthInLane = Depth / kLaneGroups;
  const auto matrixOf = [&](const Operand &operand) {
    std::array<std::array<Sum, Depth>, kSide> lines;
    for (unsigned line = 0; line < kSide; ++line)
      for (unsigned k = 0; k < Depth; ++k)
        lines[line][k] = static_cast<Sum>(
            // NOLINTNEXTLINE(bugprone-signed-char-misuse): a byte's sign is meant to extend
            itemOf<Element>(wave, operand, line + kSide * (k / kDepthInLane), k % kDepthInLane));
    return lines;
  };
  const auto rows = matrixOf(instruction.operands[1]), columns = matrixOf(instruction.operands[2]);

  // A lane holds this many rows in a row.
  constexpr unsigned kHeight = sizeof(Sum) == 8 ? 1 : 4;
  constexpr unsigned kWords = sizeof(Sum) / 4;
  std::array<Lanes<uint32_t>, kWords * kSide / kLaneGroups> results;
  for (unsigned i = 0; i < kSide; ++i)
    for (unsigned j = 0; j < kSide; ++j) {
      const unsigned lane = j + kSide * (i / kHeight % kLaneGroups);
      const unsigned item = i % kHeight + kHeight * (i / (kHeight * kLaneGroups));
      Sum sum = itemOf<Sum>(wave, c, lane, item);
      for (unsigned k = 0; k < Depth; ++k)
        sum = multiplyAdd(rows[i][k], columns[j][k], sum);
      const auto words = std::bit_cast<std::array<uint32_t, kWords>>(sum);
      for (unsigned word = 0; word < kWords; ++word)
        results[item * kWords + word][lane] = words[word];
    }
  std::ranges::copy(results, &wave.vectors[d.index]);
}

} // namespace

void addMatrixOps(Opcodes &opcodes) {
  opcodes["v_mfma_f32_16x16x16_f16"] = multiplyMatrices<Half, float, 16>;
  opcodes["v_mfma_f32_16x16x16_bf16"] = multiplyMatrices<BrainFloat, float, 16>;
  opcodes["v_mfma_f32_16x16x4_f32"] = multiplyMatrices<float, float, 4>;
  opcodes["v_mfma_f64_16x16x4_f64"] = multiplyMatrices<double, double, 4>;
  opcodes["v_mfma_i32_16x16x32_i8"] = multiplyMatrices<int8_t, uint32_t, 32>;
}

} // namespace rt::gfx942
