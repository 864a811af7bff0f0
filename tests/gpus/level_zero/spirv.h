// Reads kernels' signatures from SPIR-V: Level Zero's callers do not say which argument is a
// pointer.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace rt::test_gpus {

struct Parameter {
  uint32_t size;
  bool isPointer;
};

struct Signature {
  std::vector<Parameter> parameters;
  std::optional<std::array<uint32_t, 3>> requiredGroupSize;
};

/// By kernel name. Throws `std::exception` for what is not SPIR-V.
std::map<std::string, Signature> readSignatures(const uint8_t *bytes, size_t size);

} // namespace rt::test_gpus
