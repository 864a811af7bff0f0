#pragma once

#include "engine/call/frame.h"

#include <memory>
#include <span>

namespace rt {

/// What `rt_call` does. `options` may be null.
void callChecked(const Function &function, std::span<rt_value> args, std::span<rt_value> results,
                 const Configuration *options);

/// A call for the host to run entries in by itself. It must end on this thread.
std::unique_ptr<Call> beginUncheckedCall(const Function &function, const Configuration *options);

} // namespace rt
