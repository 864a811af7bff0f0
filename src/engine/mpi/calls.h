// The functions of artifact/mpi_calls.h.
#pragma once

#include <string_view>

namespace rt::mpi {

/// Null unless an import of this name is one of them.
void *findCall(std::string_view name);

} // namespace rt::mpi
