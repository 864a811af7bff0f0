// The ops of the mpi dialect. They use the host's communicators as they are, so that a program can
// exchange messages with the host's own MPI code.
#include "engine/mpi/call_table.h"
#include "engine/mpi/reduce.h"
#include "support/element_type.h"

namespace rt::mpi {
namespace {

constexpr int kUndefinedColor = -32766;

int64_t world(Session &session) { return session.mpi.toFortran(session.world); }

int64_t rank(Session &session, int64_t communicator) {
  int rank = 0;
  session.mpi.commRank(session.communicator(communicator), &rank);
  return rank;
}

int64_t size(Session &session, int64_t communicator) {
  int size = 0;
  session.mpi.commSize(session.communicator(communicator), &size);
  return size;
}

void barrier(Session &session, int64_t communicator) {
  session.mpi.barrier(session.communicator(communicator));
}

int64_t split(Session &session, int64_t communicator, int64_t color, int64_t key, int64_t keep) {
  Handle created = 0;
  session.mpi.commSplit(session.communicator(communicator),
                        color < 0 ? kUndefinedColor : static_cast<int>(color),
                        static_cast<int>(key), &created);
  if (created != session.mpi.noCommunicator && !keep)
    session.own(created);
  return session.mpi.toFortran(created);
}

/// A call that fails frees its buffers at once, so a message that it does not wait for uses a copy.
template <auto Start, bool Waits>
int64_t transfer(Session &session, Buffer data, int64_t width, int64_t rank, int64_t tag,
                 int64_t communicator) {
  const Transfer::Address peer{session.communicator(communicator), session.mpi.peer(rank),
                               static_cast<int>(tag)};
  auto packed = std::make_shared<Packed>(viewOf(*data, width),
                                         Waits ? Packed::Copy::IfStrided : Packed::Copy::Always);
  Transfer started = Start(session.mpi, std::move(packed), peer);
  if (!Waits)
    return session.keep(std::move(started));
  started.wait();
  return 0;
}

int64_t startReceiving(Session &session, Buffer data, int64_t width, int64_t rank, int64_t tag,
                       int64_t communicator, int64_t /*address*/) {
  return transfer<Transfer::receive, false>(session, data, width, rank, tag, communicator);
}

void wait(Session &session, int64_t request) {
  if (request != 0) // of an op that failed
    session.take(request).wait();
}

void allreduce(Session &session, Buffer from, Buffer to, int64_t type, abi::Reduction reduction,
               int64_t communicator) {
  const auto width = static_cast<int64_t>(elementSize(type));
  allReduce(session.mpi, session.communicator(communicator), viewOf(*from, width),
            viewOf(*to, width), static_cast<rt_element_type>(type), reduction);
}

void startCatching(Session &) { caughtStatus() = 0; }

int64_t takeStatus(Session &) { return std::exchange(caughtStatus(), std::nullopt).value_or(0); }

int64_t classOf(Session &session, int64_t status) {
  int errorClass = 0;
  session.mpi.errorClassOf(static_cast<int>(status), &errorClass);
  return errorClass;
}

int64_t hasClass(Session &session, int64_t status, int64_t dialectClass) {
  return classOf(session, status) == session.mpi.errorClass(dialectClass);
}

} // namespace

const CallTable &dialectCalls() {
  static const auto *const table = new CallTable{
      {"world", guarded<world>()},
      {"rank", guarded<rank>()},
      {"size", guarded<size>()},
      {"barrier", guarded<barrier>()},
      {"split", guarded<split>()},
      {"send", guarded<&transfer<Transfer::send, true>>()},
      {"recv", guarded<&transfer<Transfer::receive, true>>()},
      {"isend", guarded<&transfer<Transfer::send, false>>()},
      {"irecv", guarded<startReceiving>()},
      {"wait", guarded<wait>()},
      {"allreduce", guarded<allreduce>()},
      {"catch", guarded<startCatching>()},
      {"status", guarded<takeStatus>()},
      {"class", guarded<classOf>()},
      {"has_class", guarded<hasClass>()},
  };
  return *table;
}

} // namespace rt::mpi
