// Finds the MPI library to use.
#pragma once

#include <string>

namespace rt::mpi {

/// The two ABIs. Intel MPI, MVAPICH and Cray's have MPICH's.
enum class Family { Mpich, OpenMpi };

struct FoundLibrary {
  /// For dlsym. It is never closed.
  void *handle = nullptr;
  Family family = Family::Mpich;
  std::string path;
};

/// The MPI that the process has loaded, else the one that `choice` (the mpi_library option) names,
/// else the launcher's, else any. Throws an Error that says what to install.
FoundLibrary findLibrary(const std::string &choice);

/// Throws an Error if `choice` names another MPI: a process can have only one.
void checkChoice(const FoundLibrary &library, const std::string &choice);

} // namespace rt::mpi
