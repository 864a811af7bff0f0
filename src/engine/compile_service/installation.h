// Where the compiler is. Both lookups throw RT_ERROR_UNAVAILABLE, saying where they looked.
#pragma once

#include <filesystem>
#include <string>

namespace rt {

/// One build of libruntime_compiler.so. The file may be replaced while the host runs.
struct CompilerLibrary {
  std::filesystem::path path;
  std::string buildId;

  bool operator==(const CompilerLibrary &) const = default;
};

/// Beside libruntime.so, or in $RT_COMPILER_DIR if that is set.
CompilerLibrary findCompilerLibrary();

/// Beside the library, or in the `bin` folder that goes with the library's `lib` folder.
std::filesystem::path findWorker(const CompilerLibrary &library);

} // namespace rt
