// What mpirun, mpiexec or srun has told this process through its environment.
#pragma once

#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace rt {

/// The value of the first of these variables that holds a count.
inline std::optional<int> launcherNumber(std::initializer_list<const char *> names) {
  for (const char *name : names) {
    const char *value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    std::string_view text = value ? value : "";
    int number = 0;
    auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
    if (problem == std::errc() && end == text.end() && number >= 0)
      return number;
  }
  return std::nullopt;
}

inline int launchedRank() {
  return launcherNumber({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"}).value_or(0);
}

inline int launchedRanks() {
  if (auto size = launcherNumber({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}))
    return *size;
  return launcherNumber({"PMIX_RANK"}) ? launcherNumber({"SLURM_STEP_NUM_TASKS"}).value_or(1) : 1;
}

inline int launchedRanksOnThisMachine() {
  return launcherNumber({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}).value_or(1);
}

} // namespace rt
