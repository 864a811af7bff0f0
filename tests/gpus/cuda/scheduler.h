#pragma once

#include "kernel.h"

namespace rt::ptx {

/// Steps the threads of one warp, which branches may part. As on a GPU, an instruction of several
/// lanes waits for those that it names, and for no others.
class Scheduler {
public:
  Scheduler(const Kernel &kernel, Warp &warp, uint32_t lanes)
      : kernel_(&kernel), warp_(&warp), live_(lanes), paths_{{0, lanes}} {}

  /// False once all the threads have ended. Throws a Fault if they wait for each other for ever.
  bool runToBarrier();

private:
  /// The lanes whose next instruction is the same.
  struct Path {
    size_t next;
    uint32_t lanes;
    bool isBlocked = false;
  };

  /// Runs until the path ends, parts, is blocked or meets another. True if that is at a barrier.
  bool follow(Path path);
  uint32_t guarded(const Instruction &instruction, uint32_t lanes) const;
  uint32_t ready(const Instruction &instruction, uint32_t lanes) const;
  void add(Path path);

  const Kernel *kernel_;
  Warp *warp_;
  uint32_t live_;
  std::vector<Path> paths_; // sorted by `next`
};

} // namespace rt::ptx
