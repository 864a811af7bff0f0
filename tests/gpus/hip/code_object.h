#pragma once

#include "instruction.h"

#include <optional>

namespace rt::gfx942 {

class CodeObject;

struct Kernel {
  struct Argument {
    std::string kind; // the metadata's value kind, such as "by_value" or "hidden_group_size_x"
    size_t offset, size;
  };
  std::string name;
  const CodeObject *code = nullptr;
  std::vector<Argument> arguments;
  size_t argumentBytes = 0;
  uint64_t maxThreads = 0;
  std::vector<uint64_t> requiredSize; // empty if any will do
  uint64_t descriptor = 0;            // its device address
};

/// An hsaco, loaded into a device's memory.
class CodeObject {
public:
  /// Throws a Fault if it is malformed, for another chip, or has an unknown instruction.
  CodeObject(DeviceMemory &memory, const void *elf);

  const Instruction &instructionAt(uint64_t address) const {
    uint64_t word = (address - text_) / 4;
    if (word >= instructions_.size() || !instructions_[word].run)
      throw Fault("a jump to where no instruction starts");
    return instructions_[word];
  }

  std::map<std::string, Kernel> kernels;

private:
  std::optional<Block> image_;
  uint64_t text_ = 0;
  std::vector<Instruction> instructions_;
};

} // namespace rt::gfx942
