// Runs SPIR-V on the CPU, through the PoCL library that RT_TEST_POCL_LIBRARY names.
#pragma once

#include "spirv.h"

#include <CL/cl.h>

#include <memory>

namespace rt::test_gpus::pocl {

/// Throws if PoCL cannot be used.
void start();

/// Memory that kernels can reach; null if there is none left.
std::shared_ptr<uint8_t> allocate(size_t size);

struct Launch {
  std::vector<Parameter> parameters;
  std::vector<uint64_t> arguments;
  std::array<uint32_t, 3> groupSize;
  std::array<uint32_t, 3> groupCount;
};

class Program {
public:
  /// Throws the build log if that fails.
  Program(const uint8_t *bytes, size_t size);

  /// Returns when the kernel has finished.
  void run(const std::string &kernel, const Launch &launch) const;

private:
  std::shared_ptr<_cl_program> program_;
};

} // namespace rt::test_gpus::pocl
