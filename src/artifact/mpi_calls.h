// How generated code reaches MPI: through imports that the engine supplies, so that an artifact
// depends on no MPI's ABI. Stored artifacts depend on all of this, so it only grows.
//
// Each function takes its op's place in the source as a C string, then the arguments below, and
// returns an int64_t. It records a failure in the frame. An argument in capitals is a pointer to an
// rt_unranked_memref, and any other an int64_t. `width` is an element's size in bytes, and a `comm`
// is a communicator's Fortran handle.
//
//   rt.mpi.world() -> comm                    rt.mpi.send(DATA, width, rank, tag, comm)
//   rt.mpi.rank(comm) -> rank                 rt.mpi.recv(DATA, width, rank, tag, comm)
//   rt.mpi.size(comm) -> size                 rt.mpi.isend(the same) -> request
//   rt.mpi.barrier(comm)                      rt.mpi.irecv(the same, unused) -> request
//   rt.mpi.split(comm, color, key, keep) -> comm      rt.mpi.wait(request)
//   rt.mpi.allreduce(FROM, TO, rt_element_type, Reduction, comm)
//   rt.mpi.catch()             until rt.mpi.status(), MPI's errors are kept rather than recorded
//   rt.mpi.status() -> code    rt.mpi.class(code) -> code
//   rt.mpi.has_class(code, the class as the mpi dialect numbers it) -> 0 or 1
//
// A GROUP is the ranks that differ from this one only along some axes of a grid. It lists each
// axis's size and its stride among the ranks. A `member` is a row-major position in it.
//
//   rt.shard.axis(SHAPE, axis) -> size        checks the grid; a negative size in SHAPE is open
//   rt.shard.total(GROUP, value) -> the sum of all members' values
//   rt.shard.before(GROUP, value) -> the sum of the earlier members' values
//   rt.shard.reduce(GROUP, FROM, TO, rt_element_type, Reduction)
//   rt.shard.move(GROUP, FROM, FROM_OFFSETS, TO, TO_OFFSETS, width, offers, wants, Cover)
//   rt.shard.send(GROUP, DATA, width, member)
//   rt.shard.recv(GROUP, OTHERWISE, TO, width, member)
#pragma once

#include <cstdint>
#include <string_view>

namespace rt::abi {

inline constexpr std::string_view kMpiPrefix = "rt.mpi.";
inline constexpr std::string_view kShardPrefix = "rt.shard.";

/// In the place of a rank or a member.
inline constexpr int64_t kNoRank = -1;
inline constexpr int64_t kAnyRank = -2;

enum class Reduction : int64_t {
  Sum,
  Product,
  Max, // a NaN wins
  Min,
  MaxNumber, // a NaN loses
  MinNumber,
  BitAnd,
  BitOr,
  BitXor,
  LogicalAnd,
  LogicalOr,
  LogicalXor,
  MaxLocation, // of pairs: a value and its place
  MinLocation,
};

/// rt.shard.move sees FROM and TO as boxes of one tensor, and fills each member's TO from all the
/// members' FROMs. This says how they must fit.
enum class Cover : int64_t {
  Exact,  // all that is offered is wanted, and the reverse
  Window, // all that is wanted is offered
  Padded, // what nobody offers is zero
};

} // namespace rt::abi
