#include "engine/mpi/discovery.h"

#include "engine/threads/float_mode.h"
#include "support/error.h"
#include "support/launcher.h"
#include "support/text.h"

#include <array>
#include <dlfcn.h>
#include <link.h>
#include <optional>
#include <vector>

namespace rt::mpi {
namespace {

/// Profilers stand in for MPI_Init, but not for this.
constexpr const char *kTelltale = "PMPI_Init";

std::optional<Family> familyNamed(const std::string &choice) {
  if (choice == "mpich")
    return Family::Mpich;
  return choice == "openmpi" ? std::optional(Family::OpenMpi) : std::nullopt;
}

Family familyOf(void *handle, const std::string &path) {
  if (dlsym(handle, "ompi_mpi_comm_world"))
    return Family::OpenMpi;
  std::array<char, 8192> version{}; // MPICH's MPI_MAX_LIBRARY_VERSION_STRING
  int length = 0;
  if (void *describe = dlsym(handle, "MPI_Get_library_version"))
    reinterpret_cast<int (*)(char *, int *)>(describe)(version.data(), &length);
  for (const char *maker : {"MPICH", "MVAPICH", "Intel"})
    if (std::string_view(version.data()).find(maker) != std::string_view::npos &&
        path.find("libmpi_abi") == std::string::npos)
      return Family::Mpich;
  throw Error(RT_ERROR_UNAVAILABLE,
              "the MPI in " + quote(path) + " has the ABI of neither MPICH nor Open MPI");
}

std::optional<FoundLibrary> identify(void *handle) {
  void *telltale = dlsym(handle, kTelltale);
  Dl_info info{};
  if (!telltale || !dladdr(telltale, &info))
    return std::nullopt;
  return FoundLibrary{handle, familyOf(handle, info.dli_fname), info.dli_fname};
}

bool isStarted(const FoundLibrary &library) {
  int started = 0;
  if (void *query = dlsym(library.handle, "MPI_Initialized"))
    reinterpret_cast<int (*)(int *)>(query)(&started);
  return started != 0;
}

std::optional<FoundLibrary> findLoaded() {
  // A program that is linked with Open MPI has its own copies of the library's objects, such as
  // MPI_COMM_WORLD, which only a search of the whole process finds.
  if (auto global = identify(RTLD_DEFAULT))
    return global;
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *found) {
        std::string_view path = object->dlpi_name;
        if (path.substr(path.rfind('/') + 1).starts_with("libmpi"))
          static_cast<std::vector<std::string> *>(found)->emplace_back(path);
        return 0;
      },
      &paths);
  std::optional<FoundLibrary> best;
  for (const std::string &path : paths)
    if (void *handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD))
      if (auto library = identify(handle); library && (!best || isStarted(*library)))
        best = library;
  return best;
}

std::optional<Family> familyOfLauncher() {
  if (launcherNumber({"OMPI_COMM_WORLD_SIZE"}))
    return Family::OpenMpi;
  if (launcherNumber({"PMI_RANK"}))
    return Family::Mpich;
  return launcherNumber({"PMIX_RANK"}) ? std::optional(Family::OpenMpi) : std::nullopt;
}

std::vector<std::string> fileNamesOf(std::optional<Family> family) {
  std::vector<std::string> names;
  if (family != Family::OpenMpi)
    names = {"libmpi.so.12", "libmpich.so.12"};
  if (family != Family::Mpich)
    names.emplace_back("libmpi.so.40");
  names.emplace_back("libmpi.so");
  return names;
}

std::string adviceFor(std::optional<Family> family) {
  std::string what = "MPICH or Open MPI (on Debian, the package mpich or openmpi-bin)";
  if (family)
    what = family == Family::Mpich ? "MPICH (on Debian, the package mpich)"
                                   : "Open MPI (on Debian, the package openmpi-bin)";
  return "install " + what + ", or set the mpi_library option to the path of its library";
}

} // namespace

FoundLibrary findLibrary(const std::string &choice) {
  if (auto loaded = findLoaded())
    return *loaded;
  std::optional<Family> family = choice.empty() ? familyOfLauncher() : familyNamed(choice);
  const bool isPath = !choice.empty() && !family;
  std::string reasons;
  DefaultFloatMode restored;
  for (const std::string &name : isPath ? std::vector{choice} : fileNamesOf(family)) {
    void *handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    const char *reason = handle ? nullptr : dlerror(); // NOLINT(concurrency-mt-unsafe): per thread
    std::optional<FoundLibrary> library = handle ? identify(handle) : std::nullopt;
    if (library && family.value_or(library->family) == library->family)
      return *library;
    reasons += "\n  " + (reason ? reason : name + (library ? ": is the other MPI" : ": is no MPI"));
    if (handle)
      dlclose(handle);
  }
  throw Error(RT_ERROR_UNAVAILABLE,
              "the function needs MPI, and none was found: " + adviceFor(family) + reasons);
}

void checkChoice(const FoundLibrary &library, const std::string &choice) {
  if (choice.empty() || familyNamed(choice) == library.family)
    return;
  void *handle = familyNamed(choice) ? nullptr : dlopen(choice.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const bool isSame = handle && dlsym(handle, kTelltale) == dlsym(library.handle, kTelltale);
  if (handle)
    dlclose(handle);
  if (!isSame)
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the mpi_library option is " + quote(choice) +
                                               ", but the process already has the MPI in " +
                                               quote(library.path));
}

} // namespace rt::mpi
