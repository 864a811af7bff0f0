#pragma once

#include "kernel.h"

#include <list>

namespace rt::ptx {

/// A loaded text of PTX.
class Module {
public:
  /// Throws a Fault that names the line. `capability` is the device's, as in "sm_90".
  Module(DeviceMemory &memory, std::string_view text, int capability);

  /// The capability that it was written for.
  int target = 0;
  std::map<std::string, Kernel> kernels;

private:
  void parse(Tokens &tokens, DeviceMemory &memory, int capability);

  std::list<test_gpus::Block> globals_;
};

} // namespace rt::ptx
