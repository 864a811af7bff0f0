#pragma once

#include <functional>

namespace rt {

/// Runs `work` on a thread of its own, with the stack that a compile needs and the default
/// floating-point mode, and waits for it.
void runOnCompileThread(const std::function<void()> &work);

} // namespace rt
