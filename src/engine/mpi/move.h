// The one exchange behind gathers, scatters, broadcasts, all-to-alls, resharding and halos.
#pragma once

#include "artifact/mpi_calls.h"
#include "engine/mpi/mailbox.h"

namespace rt::mpi {

/// A buffer as a box of a larger tensor.
struct Placed {
  View view;
  Words offsets;
  /// Otherwise this rank offers nothing, or gets zeros.
  bool takesPart = true;
};

/// Fills each member's `to` from the members' `from`, which are equal or do not overlap.
void move(const Library &mpi, Mailbox &mailbox, const Group &group, const Placed &from,
          const Placed &to, abi::Cover cover);

/// The first word of a meeting.
enum class Collective : int64_t { Move, Reduce, Sum };

} // namespace rt::mpi
