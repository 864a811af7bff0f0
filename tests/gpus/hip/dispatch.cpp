#include "dispatch.h"

#include "llvm/Support/AMDHSAKernelDescriptor.h"

#include <algorithm>
#include <cstring>

namespace rt::gfx942 {
namespace {

using namespace llvm::amdhsa;

constexpr size_t kVectorRegisters = 512;
constexpr uint32_t kDynamicStackBytes = 4096;
/// What registers hold at the start; a NaN, and no valid address.
constexpr uint32_t kGarbage = 0xfff7fff7;

/// HSA's kernel dispatch packet.
struct Packet {
  uint16_t header, dimensions, workgroupSize[3], reserved;
  uint32_t gridSize[3], privateBytes, sharedBytes;
  uint64_t kernel, arguments, unused[2];
};

/// The scalar registers that every wave starts with, up to the workgroup's position.
std::vector<uint32_t> userRegisters(const kernel_descriptor_t &descriptor, const Block &packet,
                                    const Block &arguments) {
  std::vector<uint32_t> registers;
  auto addPair = [&](int property, uint64_t value) {
    if (descriptor.kernel_code_properties & property)
      registers.insert(registers.end(),
                       {static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)});
  };
  addPair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR, packet.address);
  addPair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR, 0);
  addPair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR, arguments.address);
  addPair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID, 0);
  size_t count = descriptor.compute_pgm_rsrc2 >> 1 & 31;
  if (count != registers.size())
    throw Fault("the kernel wants initial registers that the interpreter does not set");
  return registers;
}

void runToBarrier(Wave &wave, const Kernel &kernel) {
  const Instruction *current = nullptr;
  try {
    for (wave.state = Wave::Running; wave.state == Wave::Running;) {
      current = &kernel.code->instructionAt(wave.pc);
      wave.pc += current->size;
      if (!wave.indexedOperands) {
        (*current->run)(wave, *current);
        continue;
      }
      Instruction indexed = *current;
      for (size_t i = 0; i < indexed.operands.size(); ++i) {
        Operand &operand = indexed.operands[i];
        if (operand.kind == Operand::Vector && (wave.indexedOperands >> i & 1))
          operand.index += wave.scalars[kM0] & 255;
      }
      (*current->run)(wave, indexed);
    }
  } catch (const Fault &fault) {
    throw Fault(kernel.name + ": " + (current ? current->text + ": " : "") + fault.what());
  }
}

void runWorkgroup(std::span<Wave> waves, const Kernel &kernel) {
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (Wave &wave : waves) {
      if (wave.state != Wave::Ended)
        runToBarrier(wave, kernel);
      waiting |= wave.state == Wave::AtBarrier;
    }
  }
}

/// Gives a wave the threads from `first` on. One register holds a thread's three coordinates.
void assignThreads(Wave &wave, uint32_t first, Dispatch::Size size) {
  uint32_t lanes = std::min(kLanes, size[0] * size[1] * size[2] - first);
  wave.setPair(kExec, ~uint64_t{0} >> (kLanes - lanes));
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    uint32_t thread = first + lane, row = thread / size[0];
    wave.vectors[0][lane] = thread % size[0] | row % size[1] << 10 | row / size[1] << 20;
  }
}

} // namespace

Dispatch::Dispatch(const Kernel &kernel, Size count, Size size, uint32_t dynamicSharedBytes,
                   void **values)
    : kernel_(&kernel), count_(count), size_(size), dynamicSharedBytes_(dynamicSharedBytes),
      arguments_(kernel.argumentBytes) {
  for (int axis = 0; axis < 3; ++axis)
    if (uint64_t threads = uint64_t{count[axis]} * size[axis]; !threads || threads > UINT32_MAX)
      throw Fault(kernel.name + ": the grid is empty or too large");
  if (uint64_t{size[0]} * size[1] * size[2] > kernel.maxThreads ||
      !(kernel.requiredSize.empty() || std::ranges::equal(kernel.requiredSize, size)))
    throw Fault(kernel.name + " was not compiled for this workgroup size");

  for (const Kernel::Argument &argument : kernel.arguments) {
    if (argument.kind.starts_with("hidden_")) {
      uint64_t value = hiddenArgument(argument.kind);
      std::memcpy(&arguments_[argument.offset], &value, std::min(argument.size, sizeof value));
    } else {
      std::memcpy(&arguments_[argument.offset], *values++, argument.size);
    }
  }
}

uint64_t Dispatch::hiddenArgument(const std::string &kind) const {
  if (kind.starts_with("hidden_block_count_"))
    return count_[kind.back() - 'x'];
  if (kind.starts_with("hidden_group_size_"))
    return size_[kind.back() - 'x'];
  if (kind == "hidden_dynamic_lds_size")
    return dynamicSharedBytes_;
  return kind == "hidden_grid_dims" ? 3 : 0;
}

void Dispatch::run(DeviceMemory &memory, Counters &counters) const {
  kernel_descriptor_t descriptor;
  std::memcpy(&descriptor, memory.at(kernel_->descriptor, sizeof descriptor), sizeof descriptor);
  bool dynamicStack = descriptor.kernel_code_properties & KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK;

  Block arguments(memory, arguments_.size() + 1), packetBlock(memory, sizeof(Packet));
  std::ranges::copy(arguments_, arguments.bytes);
  Packet packet{};
  packet.dimensions = 3;
  for (int axis = 0; axis < 3; ++axis) {
    packet.workgroupSize[axis] = size_[axis];
    packet.gridSize[axis] = count_[axis] * size_[axis];
  }
  packet.privateBytes =
      descriptor.private_segment_fixed_size + (dynamicStack ? kDynamicStackBytes : 0);
  packet.sharedBytes = descriptor.group_segment_fixed_size + dynamicSharedBytes_;
  if (packet.sharedBytes > kMaxSharedBytes)
    throw Fault(kernel_->name + " needs more workgroup memory than there is");
  std::memcpy(packetBlock.bytes, &packet, sizeof packet);
  std::vector<uint32_t> registers = userRegisters(descriptor, packetBlock, arguments);

  std::vector<uint8_t> shared(packet.sharedBytes);
  std::vector<Wave> waves((size_[0] * size_[1] * size_[2] + kLanes - 1) / kLanes);
  Lanes<uint32_t> garbage;
  garbage.fill(kGarbage);
  for (Wave &wave : waves) {
    wave.vectors.assign(kVectorRegisters, garbage);
    wave.memory = &memory;
    wave.shared = shared;
    wave.scratch.assign(size_t{packet.privateBytes} * kLanes, 0xff);
    wave.counters = &counters;
    wave.arguments = {arguments.address, arguments_.size()};
  }

  ++counters.launches;
  for (uint64_t group = 0; group < uint64_t{count_[0]} * count_[1] * count_[2]; ++group) {
    uint64_t row = group / count_[0];
    const uint64_t position[] = {group % count_[0], row % count_[1], row / count_[1]};
    std::ranges::fill(shared, 0xff);
    for (size_t i = 0; i < waves.size(); ++i) {
      Wave &wave = waves[i];
      wave.state = Wave::Running;
      wave.pc = kernel_->descriptor + descriptor.kernel_code_entry_byte_offset;
      wave.scalars.fill(kGarbage);
      uint32_t *next = std::ranges::copy(registers, wave.scalars.data()).out;
      for (int axis = 0; axis < 3; ++axis)
        if (descriptor.compute_pgm_rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X << axis)
          *next++ = position[axis];
      assignThreads(wave, i * kLanes, size_);
    }
    runWorkgroup(waves, *kernel_);
    ++counters.workgroups;
  }
}

} // namespace rt::gfx942
