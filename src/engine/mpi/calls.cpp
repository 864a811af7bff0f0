#include "engine/mpi/calls.h"

#include "artifact/mpi_calls.h"
#include "engine/mpi/call_table.h"

namespace rt::mpi {

std::optional<int> &caughtStatus() {
  static thread_local std::optional<int> status;
  return status;
}

void *findCall(std::string_view name) {
  for (auto [prefix, table] :
       {std::pair(abi::kMpiPrefix, &dialectCalls), std::pair(abi::kShardPrefix, &gridCalls)})
    if (name.starts_with(prefix))
      if (auto found = table().find(name.substr(prefix.size())); found != table().end())
        return found->second;
  return nullptr;
}

} // namespace rt::mpi
