#pragma once

#include "engine/call/operands.h"

namespace rt {

/// Checks and runs a call of a function whose module was loaded on a device.
void runOnDevice(Operands &operands, Scratch &scratch, const Configuration *options,
                 ThreadState &thread, uintptr_t stackLimit);

} // namespace rt
