#pragma once

#include "kernel.h"

namespace rt::ptx {

/// One launch of a kernel.
class Launch {
public:
  using Size = std::array<uint32_t, 3>;

  /// Copies the arguments.
  Launch(const Kernel &kernel, Size count, Size size, size_t dynamicSharedBytes, void **values);

  /// Workgroups run one after another, and their warps in turn from barrier to barrier.
  void run(DeviceMemory &memory, Counters &counters) const;

private:
  void assignThreads(Warp &warp, uint32_t first) const;

  const Kernel *kernel_;
  Size count_, size_;
  size_t dynamicSharedBytes_;
  bool findsRaces_;
  std::vector<uint8_t> parameters_;
};

} // namespace rt::ptx
