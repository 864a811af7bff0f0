// Turns a function that takes a Session and throws into one that generated code can call.
#pragma once

#include "engine/call/frame.h"
#include "engine/mpi/session.h"

namespace rt::mpi {

using Buffer = const rt_unranked_memref *;
using CallTable = std::map<std::string_view, void *>;

const CallTable &dialectCalls();
const CallTable &gridCalls();

/// Where this thread keeps MPI's status, while the program wants to handle errors itself.
std::optional<int> &caughtStatus();

template <auto Body, typename Type = decltype(Body)>
struct Guarded;

template <auto Body, typename Result, typename... Parameters>
struct Guarded<Body, Result (*)(Session &, Parameters...)> {
  static int64_t call(const char *where, Parameters... arguments) {
    Frame &frame = *threadState().frame;
    try {
      if (!frame.call.mpiSession)
        throw Error(RT_ERROR_INVALID_ARGUMENT,
                    "MPI is reached from a function that does not use it");
      if constexpr (std::is_void_v<Result>)
        Body(*frame.call.mpiSession, arguments...);
      else
        return Body(*frame.call.mpiSession, arguments...);
    } catch (const MpiError &error) {
      if (caughtStatus())
        caughtStatus() = error.status;
      else
        frame.failWithCurrentException(where);
    } catch (const std::exception &) {
      caughtStatus().reset();
      frame.failWithCurrentException(where);
    }
    return 0;
  }
};

template <auto Body>
void *guarded() {
  return reinterpret_cast<void *>(&Guarded<Body>::call);
}

} // namespace rt::mpi
