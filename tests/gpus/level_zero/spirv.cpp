#include "spirv.h"

#include <spirv/unified1/spirv.hpp>

#include <cstring>
#include <stdexcept>

namespace rt::test_gpus {

std::map<std::string, Signature> readSignatures(const uint8_t *bytes, size_t size) {
  constexpr size_t kHeaderWords = 5;
  if (size % 4 != 0 || size / 4 <= kHeaderWords)
    throw std::runtime_error("not SPIR-V: the size is wrong");
  std::vector<uint32_t> words(size / 4);
  std::memcpy(words.data(), bytes, size);
  if (words[0] != spv::MagicNumber)
    throw std::runtime_error("not SPIR-V: the magic number is wrong");

  std::map<std::string, Signature> signatures;
  std::map<uint32_t, Signature *> kernels;
  std::map<uint32_t, Parameter> types;
  Signature *current = nullptr;
  for (size_t at = kHeaderWords, length = 0; at < words.size(); at += length) {
    length = words[at] >> spv::WordCountShift;
    if (length == 0 || length > words.size() - at)
      throw std::runtime_error("the SPIR-V is cut short");
    const std::vector<uint32_t> operands(words.data() + at + 1, words.data() + at + length);
    switch (words[at] & spv::OpCodeMask) {
    case spv::OpEntryPoint: {
      const char *name = reinterpret_cast<const char *>(&operands.at(2));
      kernels[operands[1]] = &signatures[{name, strnlen(name, (operands.size() - 2) * 4)}];
      break;
    }
    case spv::OpExecutionMode:
      if (operands.at(1) == spv::ExecutionModeLocalSize)
        kernels.at(operands[0])->requiredGroupSize = {operands.at(2), operands.at(3),
                                                      operands.at(4)};
      break;
    case spv::OpTypeInt:
    case spv::OpTypeFloat:
      types[operands.at(0)] = {operands.at(1) / 8, false};
      break;
    case spv::OpTypePointer:
      if (operands.at(1) == spv::StorageClassCrossWorkgroup)
        types[operands[0]] = {sizeof(void *), true};
      break;
    case spv::OpFunction:
      current = kernels.contains(operands.at(1)) ? kernels[operands[1]] : nullptr;
      break;
    case spv::OpFunctionParameter:
      if (!current)
        break;
      if (!types.contains(operands.at(0)))
        throw std::runtime_error("a kernel's parameter is neither a number nor a global pointer");
      current->parameters.push_back(types[operands[0]]);
      break;
    default:
      break;
    }
  }
  return signatures;
}

} // namespace rt::test_gpus
