// `mma.sync`. Each layout follows the ISA's section "Matrix Fragments for" its shape,
// in whose words `group` is groupID and `thread` is threadID_in_group.

#include "opcodes.h"

#include <cmath>

namespace rt::ptx {
namespace {

struct Place {
  unsigned row, column;
};

struct M16N8 {
  static constexpr unsigned kM = 16, kN = 8;
  static Place c(unsigned group, unsigned thread, unsigned i) {
    return {i < 2 ? group : group + 8, thread * 2 + (i & 1)};
  }
};

struct M16N8K8 : M16N8 {
  static constexpr unsigned kK = 8;
  static Place a(unsigned group, unsigned thread, unsigned i) {
    return {i < 2 ? group : group + 8, thread * 2 + (i & 1)};
  }
  static Place b(unsigned group, unsigned thread, unsigned i) { return {thread * 2 + i, group}; }
};

struct M16N8K16 : M16N8 {
  static constexpr unsigned kK = 16;
  static Place a(unsigned group, unsigned thread, unsigned i) {
    return {i < 2 || (4 <= i && i < 6) ? group : group + 8, thread * 2 + (i & 1) + (i < 4 ? 0 : 8)};
  }
  static Place b(unsigned group, unsigned thread, unsigned i) {
    return {thread * 2 + (i & 1) + (i < 2 ? 0 : 8), group};
  }
};

struct M16N8K32 : M16N8 {
  static constexpr unsigned kK = 32;
  static Place a(unsigned group, unsigned thread, unsigned i) {
    return {i < 4 || (8 <= i && i < 12) ? group : group + 8,
            thread * 4 + (i & 3) + (i < 8 ? 0 : 16)};
  }
  static Place b(unsigned group, unsigned thread, unsigned i) {
    return {thread * 4 + (i & 3) + (i < 4 ? 0 : 16), group};
  }
};

struct M8N8K4 {
  static constexpr unsigned kM = 8, kN = 8, kK = 4;
  static Place a(unsigned group, unsigned thread, unsigned) { return {group, thread}; }
  static Place b(unsigned group, unsigned thread, unsigned) { return {thread, group}; }
  static Place c(unsigned group, unsigned thread, unsigned i) {
    return {group, thread * 2 + (i & 1)};
  }
};

struct Brain {
  uint16_t bits;
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// A matrix, gathered from the registers from operand `first` on. Elements go from low to high.
template <typename Element, typename Sum, unsigned Rows, unsigned Columns>
struct Fragments {
  static constexpr unsigned kElements = Rows * Columns / kLanes;
  static constexpr unsigned kPerRegister = sizeof(Element) < 4 ? 4 / sizeof(Element) : 1;
  static constexpr unsigned kRegisters = kElements / kPerRegister;

  template <auto PlaceOf>
  void gather(Warp &warp, const Instruction &instruction, unsigned first) {
    for (unsigned i = 0; i < kElements; ++i) {
      const Lanes &packed = warp.operand(instruction, first + i / kPerRegister);
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        const Place place = PlaceOf(lane >> 2, lane % 4, i);
        const uint64_t bits = packed[lane] >> 8 * sizeof(Element) * (i % kPerRegister);
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers
        at[place.row][place.column] = static_cast<Sum>(fromRegister<Element>(bits));
      }
    }
  }

  Sum at[Rows][Columns];
};

/// The ISA leaves the order of the additions open.
template <typename Shape, typename Element, typename Sum>
struct Product {
  using Left = Fragments<Element, Sum, Shape::kM, Shape::kK>;
  using Right = Fragments<Element, Sum, Shape::kK, Shape::kN>;
  using Sums = Fragments<Sum, Sum, Shape::kM, Shape::kN>;
  static constexpr unsigned kLeft = Sums::kRegisters, kRight = kLeft + Left::kRegisters,
                            kSums = kRight + Right::kRegisters;

  static void run(Warp &warp, const Instruction &instruction) {
    Left a;
    Right b;
    Sums c;
    a.template gather<Shape::a>(warp, instruction, kLeft);
    b.template gather<Shape::b>(warp, instruction, kRight);
    c.template gather<Shape::c>(warp, instruction, kSums);
    for (unsigned m = 0; m < Shape::kM; ++m)
      for (unsigned k = 0; k < Shape::kK; ++k)
        for (unsigned n = 0; n < Shape::kN; ++n)
          c.at[m][n] = multiplyAdd(a.at[m][k], b.at[k][n], c.at[m][n]);
    for (unsigned i = 0; i < Sums::kElements; ++i)
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        const Place place = Shape::c(lane >> 2, lane % 4, i);
        warp.operand(instruction, i)[lane] = toRegister(c.at[place.row][place.column]);
      }
    ++warp.counters->matrixInstructions;
  }

  static Sum multiplyAdd(Sum a, Sum b, Sum c) {
    if constexpr (std::is_same_v<Sum, double>)
      return std::fma(a, b, c);
    else
      return a * b + c;
  }

  static constexpr Opcode kOpcode{run, kSums + Sums::kRegisters, Flow::WholeWarp};
};

} // namespace

void addMatrixOps(Opcodes &op) {
  op.setType("mma.sync.aligned");
  op.add("%.m16n8k8.row.col.f32.f16.f16.f32", Product<M16N8K8, Half, float>::kOpcode);
  op.add("%.m16n8k16.row.col.f32.f16.f16.f32", Product<M16N8K16, Half, float>::kOpcode);
  op.add("%.m16n8k16.row.col.f32.bf16.bf16.f32", Product<M16N8K16, Brain, float>::kOpcode);
  op.add("%.m16n8k32.row.col.s32.s8.s8.s32", Product<M16N8K32, int8_t, int>::kOpcode);
  op.add("%.m8n8k4.row.col.f64.f64.f64.f64", Product<M8N8K4, double, double>::kOpcode);
}

} // namespace rt::ptx
