// A decoded instruction, and the 32 threads that run it.
#pragma once

#include "../device_memory.h"
#include "races.h"

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace rt::ptx {

using test_gpus::DeviceMemory;
using test_gpus::Fault;

struct Misalignment : Fault {
  using Fault::Fault;
};

constexpr unsigned kLanes = 32;
constexpr uint32_t kAllLanes = ~uint32_t{0};
/// What registers hold at the start: a NaN of every width, and no valid address.
constexpr uint64_t kGarbage = 0xfff7'fff7'fff7'fff7;
/// Shared variables lie this far apart, so that an access cannot stray from one into another.
constexpr unsigned kSharedVariableBits = 20;

/// A register of any type. Its users ignore the bits past their own type.
using Lanes = std::array<uint64_t, kLanes>;

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

enum class Flow : uint8_t {
  Next,
  Branch,
  Exit,
  Barrier,
  /// Waits for the lanes that its last operand names.
  Members,
  /// Waits for all 32 lanes.
  WholeWarp
};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &);

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::Next;
  bool isGuarded = false, guardValue = true;
  uint32_t guard = 0;
  /// Registers, in the text's order. Numbers and symbols have registers too.
  std::vector<uint32_t> operands;
  /// A branch's target, or what is added to an address.
  int64_t offset = 0;
  Space space = Space::Generic;
  /// An access that threads may make at the same time.
  bool isOrdered = false;
  std::string text;
};

struct Counters {
  int64_t launches = 0, workgroups = 0, matrixInstructions = 0;
};

struct SharedVariable {
  /// It starts this far into its addresses, and so is aligned no better than it asked to be.
  size_t alignment = 0;
  std::vector<uint8_t> bytes;
};

struct Warp {
  std::vector<Lanes> registers;
  /// The lanes that run the current instruction.
  uint32_t active = 0;

  DeviceMemory *global = nullptr;
  std::span<SharedVariable> shared;
  std::span<const uint8_t> parameters;
  std::vector<uint8_t> local; // an equal part for each lane
  Counters *counters = nullptr;
  RaceFinder *races = nullptr;
  uint32_t firstThread = 0;

  Lanes &operand(const Instruction &instruction, size_t index) {
    return registers[instruction.operands[index]];
  }
  /// Throws a Fault unless the bytes exist, and are aligned to their number.
  uint8_t *bytesAt(Space space, uint64_t address, size_t size, unsigned lane);
};

template <typename Body>
void forEachLane(uint32_t mask, Body body) {
  for (; mask; mask &= mask - 1)
    body(static_cast<unsigned>(std::countr_zero(mask)));
}

} // namespace rt::ptx
