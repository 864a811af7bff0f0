#pragma once

#include "code_object.h"
#include "wave.h"

namespace rt::gfx942 {

constexpr uint32_t kMaxSharedBytes = 64 << 10;

/// One launch of a kernel.
class Dispatch {
public:
  using Size = std::array<uint32_t, 3>;

  /// Copies the arguments. Throws a Fault if the kernel cannot be launched so.
  Dispatch(const Kernel &kernel, Size count, Size size, uint32_t dynamicSharedBytes, void **values);

  /// Workgroups run one after another, and their waves in turn from barrier to barrier.
  void run(DeviceMemory &memory, Counters &counters) const;

private:
  uint64_t hiddenArgument(const std::string &kind) const;

  const Kernel *kernel_;
  Size count_, size_;
  uint32_t dynamicSharedBytes_;
  std::vector<uint8_t> arguments_;
};

} // namespace rt::gfx942
