#include "launch.h"

#include "scheduler.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace rt::ptx {
namespace {

Launch::Size positionOf(uint64_t index, Launch::Size sizes) {
  const uint64_t row = index / sizes[0];
  return {static_cast<uint32_t>(index % sizes[0]), static_cast<uint32_t>(row % sizes[1]),
          static_cast<uint32_t>(row / sizes[1])};
}

void setForAllLanes(Warp &warp, SpecialRegister first, Launch::Size values) {
  for (int axis = 0; axis < 3; ++axis)
    warp.registers[first + axis].fill(values[axis]);
}

void runWorkgroup(std::span<Scheduler> warps, RaceFinder &races) {
  races.startWorkgroup();
  for (bool isWaiting = true; isWaiting; races.passBarrier()) {
    isWaiting = false;
    for (Scheduler &warp : warps)
      isWaiting |= warp.runToBarrier();
  }
}

} // namespace

Launch::Launch(const Kernel &kernel, Size count, Size size, size_t dynamicSharedBytes,
               void **values)
    : kernel_(&kernel), count_(count), size_(size), dynamicSharedBytes_(dynamicSharedBytes),
      findsRaces_(std::getenv("RT_TEST_CUDA_RACES") != nullptr) {
  for (const Kernel::Parameter &parameter : kernel.parameters) {
    parameters_.resize(parameter.offset + parameter.bytes);
    std::memcpy(&parameters_[parameter.offset], *values++, parameter.bytes);
  }
}

void Launch::assignThreads(Warp &warp, uint32_t first) const {
  Lanes garbage;
  garbage.fill(kGarbage);
  warp.registers.assign(kernel_->registerCount, garbage);
  for (const auto &[value, index] : kernel_->constants)
    warp.registers[index].fill(value);
  setForAllLanes(warp, BlockSize, size_);
  setForAllLanes(warp, GridSize, count_);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    warp.registers[Lane][lane] = lane;
    for (int axis = 0; axis < 3; ++axis)
      warp.registers[Thread + axis][lane] = positionOf(first + lane, size_)[axis];
  }
  warp.local.assign(kernel_->localBytes * kLanes, 0xff);
  warp.parameters = parameters_;
  warp.firstThread = first;
}

void Launch::run(DeviceMemory &memory, Counters &counters) const {
  std::vector<SharedVariable> shared = kernel_->shared;
  shared.front().bytes.resize(dynamicSharedBytes_);
  RaceFinder races;
  const uint32_t threads = size_[0] * size_[1] * size_[2];
  std::vector<Warp> warps((threads + kLanes - 1) / kLanes);
  for (size_t i = 0; i < warps.size(); ++i) {
    assignThreads(warps[i], i * kLanes);
    warps[i].global = &memory;
    warps[i].shared = shared;
    warps[i].counters = &counters;
    warps[i].races = findsRaces_ ? &races : nullptr;
  }

  ++counters.launches;
  std::vector<Scheduler> schedulers;
  for (uint64_t group = 0; group < uint64_t{count_[0]} * count_[1] * count_[2]; ++group) {
    for (SharedVariable &variable : shared)
      std::ranges::fill(variable.bytes, 0xff);
    schedulers.clear();
    for (size_t i = 0; i < warps.size(); ++i) {
      setForAllLanes(warps[i], Block, positionOf(group, count_));
      const size_t lanes = std::min<size_t>(kLanes, threads - i * kLanes);
      schedulers.emplace_back(*kernel_, warps[i], kAllLanes >> (kLanes - lanes));
    }
    runWorkgroup(schedulers, races);
    ++counters.workgroups;
  }
}

} // namespace rt::ptx
