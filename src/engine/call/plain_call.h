// The short way through a checked call, for values that need no copy and no thought about overlap.
#pragma once

#include "engine/call/frame.h"

namespace rt {

/// Whether calls of a function with this signature can ever be plain.
bool allowsPlainCalls(const Signature &signature);

/// Makes the call if every value is exactly what the function declares. Otherwise it returns false,
/// having changed nothing, and the general way words any error. The counts must be right.
bool tryPlainCall(const Function &function, rt_value *args, rt_value *results,
                  const Configuration *options, ThreadState &thread);

} // namespace rt
