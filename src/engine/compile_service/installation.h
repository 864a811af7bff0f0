// Where the compiler is. Both lookups throw RT_ERROR_UNAVAILABLE, saying where they looked.
#pragma once

#include <filesystem>

namespace rt {

/// Beside libruntime.so, or in $RT_COMPILER_DIR if that is set.
std::filesystem::path findCompilerLibrary();

/// Beside the library, or in the `bin` folder that goes with the library's `lib` folder.
std::filesystem::path findWorker(const std::filesystem::path &compilerLibrary);

} // namespace rt
