// What one call of a function holds of MPI.
#pragma once

#include "engine/module.h"
#include "engine/mpi/mailbox.h"

#include <functional>

namespace rt::mpi {

/// While it lives, MPI returns a communicator's errors instead of handling them as the host chose.
class ErrorsReturned {
public:
  ErrorsReturned(const Library &mpi, Handle communicator);
  ErrorsReturned(const ErrorsReturned &) = delete;
  ErrorsReturned &operator=(const ErrorsReturned &) = delete;
  ~ErrorsReturned();

private:
  const Library &mpi_;
  Handle communicator_;
};

/// The tasks of a call's parallel loops may use it at once, but for its mailbox.
class Session {
public:
  Session(const Function &function, const Configuration *options);
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  ~Session();

  /// The communicator with this Fortran handle, whose errors are returned from now on.
  Handle communicator(int64_t fortranHandle);
  /// Frees the communicator when the call ends.
  void own(Handle communicator);

  /// Gives a number, never 0, by which `take` finds it. One that is not taken is abandoned.
  int64_t keep(Transfer transfer);
  Transfer take(int64_t request);

  const Library &mpi;
  /// What `mpi.comm_world` gives, and a grid lies on.
  Handle world = 0;
  int rank = 0;
  int size = 0;
  /// Null unless the function uses a grid.
  Mailbox *mailbox = nullptr;

private:
  std::mutex guard_;
  std::map<Handle, ErrorsReturned> borrowed_;
  std::vector<Handle> owned_;
  std::map<int64_t, Transfer> requests_;
  int64_t lastRequest_ = 0;
};

/// Runs `call`, the whole of a checked call of a function that uses MPI. On a grid it fails on all
/// ranks or on none.
void runWithMpi(const Function &function, std::span<rt_value> results, const Configuration *options,
                const std::function<void()> &call);

} // namespace rt::mpi
