#pragma once

#include "artifact/mpi_calls.h"
#include "engine/memory/view.h"
#include "engine/mpi/library.h"

namespace rt::mpi {

/// MPI_Allreduce for any two views with the same number of elements, which may overlap.
void allReduce(const Library &mpi, Handle communicator, const View &from, const View &to,
               rt_element_type type, abi::Reduction reduction);

} // namespace rt::mpi
