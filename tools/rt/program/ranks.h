// The command as one of the ranks that mpirun has started.
#pragma once

#include "failure.h"
#include "invocation.h"
#include "io/json.h"
#include "runtime/runtime.h"

namespace rt::cli {

/// The suffix of the twin of a sharded function that takes and gives whole tensors.
inline constexpr std::string_view kWholeSuffix = ".whole";

/// With the rank in the place of each `{rank}`. Only rank 0 keeps an output that has none.
Invocation forThisRank(Invocation invocation);

/// All ranks have the same results from a function on whole tensors, so only one prints them.
bool printsResults(const rt_function &function);
/// "rank 2: " where several ranks print results, or else nothing.
std::string rankLabel(const rt_function &function);

/// The "rank" of a JSON report, or nothing for a command that runs alone.
json::Members rankMembers();
/// " on rank 2", or nothing for a command that runs alone.
std::string onThisRank();

/// Has the launcher end the other ranks, which may be waiting for this one.
void endJob(Exit status);

} // namespace rt::cli
