#pragma once

#include "runtime/backend.h"

#include <vector>

namespace rt::backends {

/// The tables of the folders in backends/. CMake generates the definition.
std::vector<const rt_backend *> builtIn();

} // namespace rt::backends
