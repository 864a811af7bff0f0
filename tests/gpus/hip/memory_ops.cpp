// Loads, stores and atomics in every address space, and exchanges between lanes.

#include "lanewise.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace rt::gfx942 {
namespace {

using u32 = uint32_t;
using u64 = uint64_t;

enum class Space : uint8_t { Global, Flat, Scratch, Shared };

uint8_t *within(std::span<uint8_t> bytes, u32 offset, size_t size, const char *what) {
  if (offset + size > bytes.size())
    throw Fault(std::to_string(size) + " bytes at offset " + std::to_string(offset) +
                " are outside the " + std::to_string(bytes.size()) + " bytes of " + what);
  return &bytes[offset];
}

/// As flat addresses. `base` is the scalar operand of global and scratch instructions.
Lanes<u64> addressesOf(const Wave &wave, Space space, const Operand &vector, const Operand &base,
                       int64_t offset) {
  Lanes<u64> addresses{};
  if (vector.words == 2)
    addresses = readLanes<u64>(wave, vector);
  else if (vector.kind == Operand::Vector)
    std::ranges::copy(wave.vectors[vector.index], addresses.begin());
  if (space == Space::Global || space == Space::Scratch)
    offset += wave.uniform<int64_t>(base);
  for (u64 &address : addresses) {
    address += offset;
    if (space == Space::Shared || space == Space::Scratch)
      address =
          static_cast<u32>(address) | (space == Space::Shared ? kSharedAperture : kPrivateAperture);
  }
  return addresses;
}

/// Calls `body` with each active lane and its bytes, and counts those in global memory.
template <typename Body>
void access(Wave &wave, const Lanes<u64> &addresses, size_t size, Counters::Traffic &traffic,
            Body body) {
  std::array<u64, size_t{2} * kLanes> lines;
  size_t lineCount = 0;
  forEachLane(wave.exec(), [&](int lane) {
    u64 address = addresses[lane];
    if (address >> 32 == kSharedAperture >> 32)
      return body(lane, within(wave.shared, address, size, "workgroup memory"));
    if (address >> 32 == kPrivateAperture >> 32) {
      size_t part = wave.scratch.size() / kLanes;
      return body(lane, within(std::span(wave.scratch).subspan(lane * part, part), address, size,
                               "private memory"));
    }
    body(lane, wave.memory->at(address, size));
    traffic.bytes += static_cast<int64_t>(size);
    for (u64 line : {address / 64, (address + size - 1) / 64})
      if (lineCount == 0 || lines[lineCount - 1] != line)
        lines[lineCount++] = line;
  });
  std::sort(lines.begin(), lines.begin() + lineCount);
  traffic.transactions += std::unique(lines.begin(), lines.begin() + lineCount) - lines.begin();
}

/// How bytes in memory relate to registers.
struct Format {
  unsigned bytes;
  bool isSigned = false;
  bool highHalf = false;
};

void load(Wave &wave, const Lanes<u64> &addresses, Format format, unsigned target) {
  Lanes<u32> *registers = &wave.vectors[target];
  access(wave, addresses, format.bytes, wave.counters->loads, [&](int lane, const uint8_t *bytes) {
    for (unsigned word = 0; word < format.bytes / 4; ++word)
      std::memcpy(&registers[word][lane], bytes + 4 * word, 4);
    if (format.bytes >= 4)
      return;
    u32 value = format.bytes == 1 ? bytes[0] : bytes[0] | bytes[1] << 8;
    u32 sign = format.isSigned ? 1U << (8 * format.bytes - 1) : 0;
    registers[0][lane] = (value ^ sign) - sign;
  });
}

void store(Wave &wave, const Lanes<u64> &addresses, Format format, unsigned source) {
  const Lanes<u32> *registers = &wave.vectors[source];
  access(wave, addresses, format.bytes, wave.counters->stores, [&](int lane, uint8_t *bytes) {
    for (unsigned word = 0; word < format.bytes / 4; ++word)
      std::memcpy(bytes + 4 * word, &registers[word][lane], 4);
    for (unsigned byte = 0; byte < format.bytes % 4; ++byte)
      bytes[byte] = registers[0][lane] >> (8 * byte + (format.highHalf ? 16 : 0));
  });
}

Handler loader(Space space, Format format) {
  return [=](Wave &wave, const Instruction &instruction) {
    const std::vector<Operand> &operands = instruction.operands;
    load(wave, addressesOf(wave, space, operands[1], operands.back(), instruction.offset), format,
         operands[0].index);
  };
}

Handler storer(Space space, Format format) {
  return [=](Wave &wave, const Instruction &instruction) {
    const std::vector<Operand> &operands = instruction.operands;
    store(wave, addressesOf(wave, space, operands[0], operands.back(), instruction.offset), format,
          operands[1].index);
  };
}

/// The forms with two offsets, which count in steps of `stride` bytes.
void addPairedAccess(Opcodes &opcodes, const std::string &suffix, unsigned bytes, int64_t stride) {
  auto addresses = [stride](Wave &wave, const Instruction &instruction, const Operand &vector) {
    return std::array{addressesOf(wave, Space::Shared, vector, {}, instruction.offset0 * stride),
                      addressesOf(wave, Space::Shared, vector, {}, instruction.offset1 * stride)};
  };
  opcodes["ds_read2" + suffix] = [=](Wave &wave, const Instruction &instruction) {
    auto both = addresses(wave, instruction, instruction.operands[1]);
    for (unsigned i : {0, 1})
      load(wave, both[i], {bytes}, instruction.operands[0].index + i * bytes / 4);
  };
  opcodes["ds_write2" + suffix] = [=](Wave &wave, const Instruction &instruction) {
    auto both = addresses(wave, instruction, instruction.operands[0]);
    for (unsigned i : {0, 1})
      store(wave, both[i], {bytes}, instruction.operands[1 + i].index);
  };
}

void addLoadsAndStores(Opcodes &opcodes) {
  struct Names {
    const char *load, *store, *sharedLoad, *sharedStore;
    Format format;
  };
  const Names kinds[] = {{"ubyte", "byte", "u8", "b8", {1}},
                         {"sbyte", nullptr, "i8", nullptr, {1, true}},
                         {"ushort", "short", "u16", "b16", {2}},
                         {"sshort", nullptr, "i16", nullptr, {2, true}},
                         {nullptr, "byte_d16_hi", nullptr, "b8_d16_hi", {1, false, true}},
                         {nullptr, "short_d16_hi", nullptr, "b16_d16_hi", {2, false, true}},
                         {"dword", "dword", "b32", "b32", {4}},
                         {"dwordx2", "dwordx2", "b64", "b64", {8}},
                         {"dwordx3", "dwordx3", "b96", "b96", {12}},
                         {"dwordx4", "dwordx4", "b128", "b128", {16}}};
  const std::pair<std::string, Space> spaces[] = {
      {"global", Space::Global}, {"flat", Space::Flat}, {"scratch", Space::Scratch}};
  for (const Names &kind : kinds) {
    for (const auto &[prefix, space] : spaces) {
      if (kind.load)
        opcodes[prefix + "_load_" + kind.load] = loader(space, kind.format);
      if (kind.store)
        opcodes[prefix + "_store_" + kind.store] = storer(space, kind.format);
    }
    if (kind.sharedLoad)
      opcodes[std::string("ds_read_") + kind.sharedLoad] = loader(Space::Shared, kind.format);
    if (kind.sharedStore)
      opcodes[std::string("ds_write_") + kind.sharedStore] = storer(Space::Shared, kind.format);
  }
  addPairedAccess(opcodes, "_b32", 4, 4);
  addPairedAccess(opcodes, "_b64", 8, 8);
  addPairedAccess(opcodes, "st64_b32", 4, 256);
  addPairedAccess(opcodes, "st64_b64", 8, 512);
}

void loadScalars(Wave &wave, const Instruction &instruction) {
  const Operand &target = instruction.operands[0];
  const Operand &offset = instruction.operands[2];
  u64 address = wave.uniform<u64>(instruction.operands[1]) + instruction.offset +
                (offset.kind == Operand::Scalar ? wave.scalars[offset.index] : offset.asSigned);
  size_t size = size_t{4} * target.words;
  address &= ~u64{3};
  std::memcpy(&wave.scalars[target.index], wave.memory->at(address, 1), size);
  if (address - wave.arguments.address >= wave.arguments.size) {
    wave.counters->loads.bytes += static_cast<int64_t>(size);
    ++wave.counters->loads.transactions;
  }
}

/// `update` takes the old value, the operand, and for a compare-and-swap the expected value.
template <typename T>
Handler atomic(Space space, T (*update)(T, T, T), bool compares) {
  return [=](Wave &wave, const Instruction &instruction) {
    const std::vector<Operand> &operands = instruction.operands;
    bool twoData = compares && space == Space::Shared;
    size_t first = operands.size() - (space == Space::Global || twoData ? 3 : 2);
    Operand data = operands[first + 1], expected = data;
    if (twoData)
      data = operands[first + 2];
    else if (compares)
      expected.index += sizeof(T) / 4;
    Lanes<T> values = readLanes<T>(wave, data), expectations = readLanes<T>(wave, expected), old{};
    access(wave, addressesOf(wave, space, operands[first], operands.back(), instruction.offset),
           sizeof(T), wave.counters->stores, [&](int lane, uint8_t *bytes) {
             std::memcpy(&old[lane], bytes, sizeof(T));
             T updated = update(old[lane], values[lane], expectations[lane]);
             std::memcpy(bytes, &updated, sizeof(T));
           });
    if (first == 1)
      writeLanes(wave, instruction, operands[0], old);
  };
}

template <typename T>
void addAtomic(Opcodes &opcodes, const std::string &name, const std::string &sharedName,
               char sharedType, T (*update)(T, T, T)) {
  bool compares = name == "cmpswap";
  std::string bits = std::to_string(8 * sizeof(T));
  std::string suffix = sharedType == 'f' ? "_f" + bits : sizeof(T) == 8 ? "_x2" : "";
  opcodes["global_atomic_" + name + suffix] = atomic(Space::Global, update, compares);
  opcodes["flat_atomic_" + name + suffix] = atomic(Space::Flat, update, compares);
  for (const char *returns : {"_", "_rtn_"})
    opcodes["ds_" + sharedName + returns + sharedType + bits] =
        atomic(Space::Shared, update, compares);
}

template <typename T, typename Float>
void addAtomics(Opcodes &opcodes) {
  using Signed = std::make_signed_t<T>;
  addAtomic<T>(opcodes, "swap", "wrxchg", 'b', [](T, T b, T) { return b; });
  addAtomic<T>(opcodes, "cmpswap", "cmpst", 'b', [](T a, T b, T c) { return a == c ? b : a; });
  addAtomic<T>(opcodes, "add", "add", 'u', [](T a, T b, T) { return a + b; });
  addAtomic<T>(opcodes, "sub", "sub", 'u', [](T a, T b, T) { return a - b; });
  addAtomic<T>(opcodes, "and", "and", 'b', [](T a, T b, T) { return a & b; });
  addAtomic<T>(opcodes, "or", "or", 'b', [](T a, T b, T) { return a | b; });
  addAtomic<T>(opcodes, "xor", "xor", 'b', [](T a, T b, T) { return a ^ b; });
  addAtomic<T>(opcodes, "umin", "min", 'u', [](T a, T b, T) { return std::min(a, b); });
  addAtomic<T>(opcodes, "umax", "max", 'u', [](T a, T b, T) { return std::max(a, b); });
  addAtomic<T>(opcodes, "smin", "min", 'i',
               [](T a, T b, T) -> T { return std::min<Signed>(a, b); });
  addAtomic<T>(opcodes, "smax", "max", 'i',
               [](T a, T b, T) -> T { return std::max<Signed>(a, b); });
  addAtomic<Float>(opcodes, "add", "add", 'f', [](Float a, Float b, Float) { return a + b; });
  addAtomic<Float>(opcodes, "min", "min", 'f',
                   [](Float a, Float b, Float) { return std::fmin(a, b); });
  addAtomic<Float>(opcodes, "max", "max", 'f',
                   [](Float a, Float b, Float) { return std::fmax(a, b); });
}

/// Each lane takes the last operand from the lane that `sourceOf` names, or 0 if that is inactive.
Handler exchange(u32 (*sourceOf)(const Wave &, const Instruction &, u32 lane)) {
  return [sourceOf](Wave &wave, const Instruction &instruction) {
    const Lanes<u32> &data = wave.vectors[instruction.operands.back().index];
    Lanes<u32> results;
    for (u32 lane = 0; lane < kLanes; ++lane) {
      u32 source = sourceOf(wave, instruction, lane) % kLanes;
      results[lane] = wave.exec() >> source & 1 ? data[source] : 0;
    }
    writeLanes(wave, instruction, instruction.operands[0], results);
  };
}

u32 permutedLane(const Wave &wave, const Instruction &instruction, u32 lane) {
  return (wave.vectors[instruction.operands[1].index][lane] + instruction.offset) / 4;
}

u32 swizzledLane(const Wave &, const Instruction &instruction, u32 lane) {
  u32 pattern = instruction.offset;
  if (pattern >= 0xc000)
    throw Fault("the interpreter has no rotating or FFT swizzles");
  if (pattern >= 0x8000)
    return (lane & ~3U) | (pattern >> 2 * (lane & 3) & 3);
  return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
}

} // namespace

void addMemoryOps(Opcodes &opcodes) {
  addLoadsAndStores(opcodes);
  for (const char *suffix : {"", "x2", "x4", "x8", "x16"})
    opcodes[std::string("s_load_dword") + suffix] = loadScalars;
  addAtomics<u32, float>(opcodes);
  addAtomics<u64, double>(opcodes);
  opcodes["ds_bpermute_b32"] = exchange(permutedLane);
  opcodes["ds_swizzle_b32"] = exchange(swizzledLane);
}

} // namespace rt::gfx942
