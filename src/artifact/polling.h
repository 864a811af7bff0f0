// How generated code gives the engine the chance to stop it. Stored artifacts depend on it, as they
// do on abi.h.
#pragma once

#include "artifact/abi.h"

namespace rt::abi {

/// Every frame is one of these.
struct PolledFrame : Frame {
  /// Code takes off its estimate of the ops that it runs, and calls kPollSymbol when none is left.
  int64_t fuel;
};

inline constexpr int64_t kFuelOffset = 32;
static_assert(sizeof(Frame) == kFuelOffset, "a new field belongs at the end of PolledFrame");

/// A tenth of a millisecond, give or take an order of magnitude.
inline constexpr int64_t kFullFuel = int64_t{1} << 18;

/// `Status (PolledFrame *)`: refills the fuel, and fails if the call is to stop.
inline constexpr const char *kPollSymbol = "__rt_poll";

/// As Services::parallelFor, for iterations of some microseconds each that have no poll between
/// them. The engine polls instead.
inline constexpr const char *kKernelLoopSymbol = "__rt_kernel_loop";

} // namespace rt::abi
