#pragma once

#include "instruction.h"

#include <bit>

namespace rt::gfx942 {

/// Bytes and transactions are those of global memory. A transaction is one aligned 64-byte line
/// that one instruction of one wave touches.
struct Counters {
  struct Traffic {
    int64_t bytes = 0, transactions = 0;
  };
  int64_t launches = 0, workgroups = 0;
  Traffic loads, stores;
};

/// 64 threads that run in step.
struct Wave {
  enum State : uint8_t { Running, AtBarrier, Ended };
  State state = Running;
  uint64_t pc = 0; // of the next instruction
  bool scc = false;
  /// A bit for each operand whose vector register is offset by M0.
  uint8_t indexedOperands = 0;
  std::array<uint32_t, 128> scalars{};
  std::vector<Lanes<uint32_t>> vectors;

  DeviceMemory *memory = nullptr;
  std::span<uint8_t> shared;
  std::vector<uint8_t> scratch; // an equal part for each lane
  Counters *counters = nullptr;
  struct {
    uint64_t address = 0, size = 0;
  } arguments; // reading them is not counted

  uint64_t pair(unsigned index) const {
    return scalars[index] | uint64_t{scalars[index + 1]} << 32;
  }
  void setPair(unsigned index, uint64_t value) {
    scalars[index] = value;
    scalars[index + 1] = value >> 32;
  }
  uint64_t exec() const { return pair(kExec); }

  /// An operand that is the same in all lanes.
  template <typename T>
  T uniform(const Operand &operand) const {
    if (operand.kind == Operand::Scalar)
      return sizeof(T) == 8 && operand.words > 1 ? pair(operand.index) : scalars[operand.index];
    if (operand.kind == Operand::Scc)
      return scc;
    if (sizeof(T) < 8)
      return operand.asWord;
    return std::is_signed_v<T> ? operand.asSigned : operand.asUnsigned;
  }
  void setScalar(const Operand &operand, uint64_t value) {
    if (operand.words > 1)
      setPair(operand.index, value);
    else
      scalars[operand.index] = value;
  }
};

template <typename Body>
void forEachLane(uint64_t mask, Body body) {
  for (; mask; mask &= mask - 1)
    body(std::countr_zero(mask));
}

} // namespace rt::gfx942
