#include "engine/compile_service/installation.h"

#include "engine/compile_service/build_id.h"
#include "support/error.h"
#include "support/text.h"

#include <cstdlib>
#include <dlfcn.h>
#include <vector>

namespace rt {
namespace {

namespace fs = std::filesystem;

fs::path folderOfThisLibrary() noexcept {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void *>(&folderOfThisLibrary), &info) == 0 || !info.dli_fname)
    return {};
  std::error_code ignored;
  return fs::canonical(info.dli_fname, ignored).parent_path();
}

// Found at load time: the loader's name for us may be relative, and the host may change folders.
// Never freed, since a thread may still compile while the host exits.
const fs::path *const kLibraryFolder = new (std::nothrow) fs::path(folderOfThisLibrary());

fs::path compilerFolder() {
  const char *chosen = secure_getenv("RT_COMPILER_DIR");
  if (!chosen || *chosen == '\0')
    return *kLibraryFolder;
  std::error_code ignored;
  return (fs::absolute(chosen, ignored) / "").lexically_normal().parent_path();
}

bool isFile(const fs::path &path) {
  std::error_code ignored;
  return path.is_absolute() && fs::is_regular_file(path, ignored);
}

} // namespace

CompilerLibrary findCompilerLibrary() {
  fs::path library = compilerFolder() / "libruntime_compiler.so";
  if (!isFile(library))
    throw Error(RT_ERROR_UNAVAILABLE, "the compiler is not installed: there is no " +
                                          quote(library.native()) +
                                          "; without it, only .rtm modules can be loaded");
  return {library, readBuildId(library)};
}

fs::path findWorker(const CompilerLibrary &library) {
  fs::path folder = library.path.parent_path();
  std::vector<fs::path> candidates{folder / "rt-worker"};
  // The second is for a layout such as /usr/lib/x86_64-linux-gnu.
  for (const fs::path &lib : {folder, folder.parent_path()})
    if (lib.filename() == "lib" || lib.filename() == "lib64")
      candidates.push_back(lib.parent_path() / "bin" / "rt-worker");

  std::string tried;
  for (const fs::path &candidate : candidates) {
    if (isFile(candidate))
      return candidate;
    tried += (tried.empty() ? "" : " or ") + quote(candidate.native());
  }
  throw Error(RT_ERROR_UNAVAILABLE, "the compiler's worker is not installed: there is no " + tried +
                                        "; isolation=none compiles without it");
}

} // namespace rt
