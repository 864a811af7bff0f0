// The command as one of the ranks that mpirun has started.
#pragma once

#include "failure.h"
#include "invocation.h"
#include "runtime/runtime.h"

namespace rt::cli {

/// The suffix of the twin of a sharded function that takes and gives whole tensors.
inline constexpr std::string_view kWholeSuffix = ".whole";

/// With the rank in the place of each `{rank}`. Only rank 0 keeps an output that has none.
Invocation forThisRank(Invocation invocation);

/// Prints a result. All ranks have the same from a function on whole tensors, so only one prints
/// it.
void printResult(const rt_function &function, const std::string &text);

/// " on rank 2", or nothing for a command that runs alone.
std::string onThisRank();

/// Has the launcher end the other ranks, which may be waiting for this one.
void endJob(Exit status);

} // namespace rt::cli
