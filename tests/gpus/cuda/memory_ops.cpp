// Loads, stores and atomics. Their names come without the state space, the ordering and the scope:
// one thread runs at a time, so every access is seen by all at once.

#include "opcodes.h"

#include <algorithm>
#include <cstring>
#include <sstream>

namespace rt::ptx {
namespace {

/// Where generic addresses reach the other spaces.
constexpr uint64_t kSharedWindow = uint64_t{1} << 56, kLocalWindow = uint64_t{2} << 56;
constexpr uint64_t kWindowBytes = uint64_t{1} << 32;

Space spaceOf(uint64_t generic) {
  if (generic - kSharedWindow < kWindowBytes)
    return Space::Shared;
  return generic - kLocalWindow < kWindowBytes ? Space::Local : Space::Global;
}

[[gnu::cold]] std::string describe(uint64_t address, size_t size, const char *what) {
  std::ostringstream text;
  text << size << " bytes at 0x" << std::hex << address << " are " << what;
  return text.str();
}

uint8_t *within(std::span<uint8_t> bytes, uint64_t offset, size_t size, const char *outside) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw Fault(describe(offset, size, outside));
  return bytes.data() + offset;
}

/// The bytes of a load, or of a store of `stored`.
uint8_t *reach(Warp &warp, const Instruction &instruction, uint64_t base, size_t size,
               unsigned lane, const void *stored = nullptr) {
  const uint64_t address = base + instruction.offset;
  uint8_t *bytes = warp.bytesAt(instruction.space, address, size, lane);
  if (!warp.races || instruction.isOrdered)
    return bytes;
  const Space space = instruction.space == Space::Generic ? spaceOf(address) : instruction.space;
  if (space != Space::Global && space != Space::Shared)
    return bytes;
  const RaceFinder::Access access{bytes, size, static_cast<uint16_t>(warp.firstThread + lane),
                                  space == Space::Shared};
  if (stored)
    warp.races->beforeStore(access, stored);
  static std::array<uint64_t, 4> garbage{kGarbage, kGarbage, kGarbage, kGarbage};
  return stored || warp.races->beforeLoad(access) ? bytes : reinterpret_cast<uint8_t *>(&garbage);
}

template <typename T, unsigned Count>
void load(Warp &warp, const Instruction &instruction) {
  const Lanes &base = warp.operand(instruction, Count);
  forEachLane(warp.active, [&](unsigned lane) {
    T values[Count];
    std::memcpy(values, reach(warp, instruction, base[lane], sizeof values, lane), sizeof values);
    for (unsigned i = 0; i < Count; ++i)
      warp.operand(instruction, i)[lane] = toRegister(values[i]);
  });
}

template <typename T, unsigned Count>
void store(Warp &warp, const Instruction &instruction) {
  const Lanes &base = warp.operand(instruction, 0);
  forEachLane(warp.active, [&](unsigned lane) {
    T values[Count];
    for (unsigned i = 0; i < Count; ++i)
      values[i] = fromRegister<T>(warp.operand(instruction, i + 1)[lane]);
    std::memcpy(reach(warp, instruction, base[lane], sizeof values, lane, values), values,
                sizeof values);
  });
}

template <typename T>
void addAccesses(Opcodes &opcodes, std::string_view kinds) {
  for (char kind : kinds) {
    opcodes.setType(kind + std::to_string(8 * sizeof(T)));
    opcodes.add("ld.%", {load<T, 1>, 2});
    opcodes.add("ld.v2.%", {load<T, 2>, 3});
    opcodes.add("ld.v4.%", {load<T, 4>, 5});
    opcodes.add("st.%", {store<std::make_unsigned_t<T>, 1>, 2});
    opcodes.add("st.v2.%", {store<std::make_unsigned_t<T>, 2>, 3});
    opcodes.add("st.v4.%", {store<std::make_unsigned_t<T>, 4>, 5});
  }
}

/// `Update` takes the old value, the instruction's first value and its last.
template <typename T, typename Update>
void addAtomic(Opcodes &opcodes, std::string_view name, Update, size_t operandCount = 3) {
  const Handler run = [](Warp &warp, const Instruction &instruction) {
    forEachLane(warp.active, [&](unsigned lane) {
      const auto operand = [&](size_t index) { return warp.operand(instruction, index)[lane]; };
      uint8_t *bytes =
          warp.bytesAt(instruction.space, operand(1) + instruction.offset, sizeof(T), lane);
      T old;
      std::memcpy(&old, bytes, sizeof old);
      const T updated = Update()(old, fromRegister<T>(operand(2)),
                                 fromRegister<T>(operand(instruction.operands.size() - 1)));
      std::memcpy(bytes, &updated, sizeof updated);
      warp.operand(instruction, 0)[lane] = toRegister(old);
    });
  };
  opcodes.add(name, {run, operandCount});
}

template <typename T>
void addAtomics(Opcodes &opcodes) {
  using S = std::make_signed_t<T>;
  opcodes.setType(std::to_string(8 * sizeof(T)));
  addAtomic<T>(opcodes, "atom.add.u%", [](T old, T a, T) { return old + a; });
  addAtomic<T>(opcodes, "atom.add.s%", [](T old, T a, T) { return old + a; });
  addAtomic<T>(opcodes, "atom.and.b%", [](T old, T a, T) { return old & a; });
  addAtomic<T>(opcodes, "atom.or.b%", [](T old, T a, T) { return old | a; });
  addAtomic<T>(opcodes, "atom.xor.b%", [](T old, T a, T) { return old ^ a; });
  addAtomic<T>(opcodes, "atom.exch.b%", [](T, T a, T) { return a; });
  addAtomic<T>(opcodes, "atom.min.u%", [](T old, T a, T) { return std::min(old, a); });
  addAtomic<T>(opcodes, "atom.max.u%", [](T old, T a, T) { return std::max(old, a); });
  addAtomic<S>(opcodes, "atom.min.s%", [](S old, S a, S) { return std::min(old, a); });
  addAtomic<S>(opcodes, "atom.max.s%", [](S old, S a, S) { return std::max(old, a); });
  addAtomic<T>(opcodes, "atom.cas.b%", [](T old, T a, T b) { return old == a ? b : old; }, 4);
}

} // namespace

uint8_t *Warp::bytesAt(Space space, uint64_t address, size_t size, unsigned lane) {
  if (address & (size - 1))
    throw Misalignment(describe(address, size, "not aligned"));
  switch (space) {
  case Space::Shared: {
    const uint64_t variable = (address >> kSharedVariableBits) - 1;
    if (variable >= shared.size())
      throw Fault(describe(address, size, "outside shared memory"));
    const uint64_t offset = address % (1 << kSharedVariableBits) - shared[variable].alignment;
    return within(shared[variable].bytes, offset, size, "outside their shared variable");
  }
  case Space::Local: {
    const size_t each = local.size() / kLanes;
    return within(std::span(local).subspan(lane * each, each), address, size,
                  "outside the thread's memory");
  }
  case Space::Parameter:
    return within({const_cast<uint8_t *>(parameters.data()), parameters.size()}, address, size,
                  "outside the parameters");
  case Space::Generic:
    if (const Space meant = spaceOf(address); meant != Space::Global)
      return bytesAt(meant, address % kWindowBytes, size, lane);
    break;
  case Space::Global:
    break;
  }
  return global->at(address, size);
}

void addMemoryOps(Opcodes &op) {
  addAccesses<uint8_t>(op, "bu");
  addAccesses<uint16_t>(op, "bu");
  addAccesses<uint32_t>(op, "buf");
  addAccesses<uint64_t>(op, "busf");
  addAccesses<int8_t>(op, "s");
  addAccesses<int16_t>(op, "s");
  addAccesses<int32_t>(op, "s");
  addAtomics<uint32_t>(op);
  addAtomics<uint64_t>(op);
  op("cvta.global.u64", [](uint64_t address) { return address; });
  op("cvta.to.global.u64", [](uint64_t address) { return address; });
  op("cvta.shared.u64", [](uint64_t address) { return address + kSharedWindow; });
  op("cvta.to.shared.u64", [](uint64_t address) { return address - kSharedWindow; });
  op("cvta.local.u64", [](uint64_t address) { return address + kLocalWindow; });
  op("cvta.to.local.u64", [](uint64_t address) { return address - kLocalWindow; });
  op.add("fence", {[](Warp &, const Instruction &) {}, 0});
}

} // namespace rt::ptx
