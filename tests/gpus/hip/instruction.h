// A gfx942 instruction, in the form that the interpreter runs.
#pragma once

#include "../device_memory.h"

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace rt::gfx942 {

using test_gpus::Block;
using test_gpus::DeviceMemory;
using test_gpus::Fault;

constexpr unsigned kLanes = 64;
template <typename T>
using Lanes = std::array<T, kLanes>;

/// Scalar registers with names.
constexpr uint16_t kVcc = 106, kM0 = 124, kExec = 126;
/// Accumulation registers follow the ordinary vector registers.
constexpr uint16_t kFirstAccumulator = 256;

/// Where workgroup and private memory lie among flat addresses.
constexpr uint64_t kSharedAperture = uint64_t{1} << 48, kPrivateAperture = uint64_t{2} << 48;

struct Operand {
  enum Kind : uint8_t { Off, Scalar, Vector, Constant, Scc };
  Kind kind = Off;
  uint16_t index = 0;
  uint8_t words = 1;

  /// The bits of the register that are meant.
  uint8_t shift = 0, width = 32;
  bool signExtends = false;
  bool keepsOtherBits = false; // of a destination
  bool negated = false, absolute = false;

  /// A constant's bits depend on the type that it is read as.
  uint32_t asHalves = 0, asWord = 0;
  uint64_t asUnsigned = 0, asSigned = 0, asDouble = 0;
};

/// Data-parallel primitives: the first source comes from another lane.
struct Dpp {
  Lanes<int8_t> source; // negative if there is none
  uint64_t enabled;
  bool readsZero; // with no source; otherwise such a lane is not written
};

struct Wave;
struct Instruction;
using Handler = std::function<void(Wave &, const Instruction &)>;

struct Instruction {
  const Handler *run = nullptr;
  uint32_t size = 0;
  /// As the assembly lists them, destinations first. Implicit sources are added at the end.
  std::vector<Operand> operands;
  int32_t offset = 0, offset0 = 0, offset1 = 0;
  /// One bit for each source.
  uint8_t opSel = 0, opSelHigh = 0, negateLow = 0, negateHigh = 0;
  bool clamps = false;
  float outputScale = 1;
  std::vector<Dpp> dpp; // one at most
  std::string text;
};

/// By mnemonic. "<mnemonic> clamp" is the saturating form of an integer operation.
using Opcodes = std::unordered_map<std::string, Handler>;
void addScalarOps(Opcodes &opcodes);
void addIntegerOps(Opcodes &opcodes);
void addFloatOps(Opcodes &opcodes);
void addMatrixOps(Opcodes &opcodes);
void addMemoryOps(Opcodes &opcodes);

/// One entry for each word of `code`, empty where no instruction starts. Throws a Fault that lists
/// the instructions which the interpreter lacks.
std::vector<Instruction> decode(std::span<uint8_t> code);

} // namespace rt::gfx942
