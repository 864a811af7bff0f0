#pragma once

#include <mutex>

namespace rt::backends::level_zero {

/// Gives LLVM's SPIR-V back end to this thread alone, with no memory of earlier modules.
std::unique_lock<std::mutex> takeFreshBackEnd();

} // namespace rt::backends::level_zero
