#include "engine/mpi/session.h"

#include "engine/call/frame.h"
#include "engine/host/exceptions.h"
#include "engine/values.h"
#include "support/text.h"

#include <charconv>
#include <climits>

namespace rt::mpi {
namespace {

/// The host's error handlers, while calls on any thread have set them aside.
struct SetAside {
  struct Handler {
    Handle handle = 0;
    int64_t calls = 0;
  };
  std::mutex guard;
  std::map<Handle, Handler> handlers;
};

SetAside &setAside() {
  static auto *all = new SetAside;
  return *all;
}

int64_t parseCommunicator(const Library &mpi, std::string_view text) {
  if (text == "world")
    return mpi.toFortran(mpi.world);
  int64_t handle = 0;
  auto [end, problem] = std::from_chars(text.begin(), text.end(), handle);
  if (problem != std::errc() || end != text.end() || handle < INT_MIN || handle > UINT_MAX)
    throw Error(
        RT_ERROR_INVALID_ARGUMENT,
        "the communicator option takes 'world' or the number that MPI_Comm_c2f gives, not " +
            quote(text));
  return handle;
}

/// Makes a session its thread's for a while.
class Entered {
public:
  explicit Entered(Session &session) : outer_(std::exchange(threadState().mpiSession, &session)) {}
  Entered(const Entered &) = delete;
  Entered &operator=(const Entered &) = delete;
  ~Entered() { threadState().mpiSession = outer_; }

private:
  Session *outer_;
};

/// The inner call's last notes could be taken for the outer one's.
void refuseNesting(const Mailbox *mailbox) {
  for (Frame *frame = threadState().frame; frame; frame = frame->call.frame.outer)
    if (frame->call.mpiSession && frame->call.mpiSession->mailbox == mailbox)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "a host function cannot call a function on a grid "
                                             "while its caller runs on the same communicator");
}

void runOnGrid(Mailbox &mailbox, std::span<rt_value> results, const std::function<void()> &call) {
  std::vector<rt_value *> newResults;
  for (rt_value &result : results)
    if (result.kind == RT_VALUE_NONE)
      newResults.push_back(&result);
  std::optional<Error> failure;
  try {
    call();
  } catch (const std::exception &) {
    failure = describeCurrentException(RT_ERROR_INTERNAL, "internal error");
  }
  try {
    if (std::optional<RankFailure> other = mailbox.close(failure ? &*failure : nullptr))
      failure = *other;
  } catch (const Error &lost) {
    failure = failure.value_or(lost);
  }
  if (!failure)
    return;
  for (rt_value *result : newResults) {
    releaseValue(*result);
    *result = {};
  }
  throw Error(*failure);
}

} // namespace

ErrorsReturned::ErrorsReturned(const Library &mpi, Handle communicator)
    : mpi_(mpi), communicator_(communicator) {
  std::lock_guard lock(setAside().guard);
  auto &handlers = setAside().handlers;
  if (!handlers.contains(communicator)) {
    Handle hosts = 0;
    mpi.getErrhandler(communicator, &hosts);
    mpi.setErrhandler(communicator, mpi.errorsReturn);
    handlers[communicator].handle = hosts;
  }
  ++handlers[communicator].calls;
}

ErrorsReturned::~ErrorsReturned() {
  std::lock_guard lock(setAside().guard);
  auto handler = setAside().handlers.find(communicator_);
  if (--handler->second.calls > 0)
    return;
  if (!mpi_.hasEnded()) {
    mpi_.setErrhandler.attempt(communicator_, handler->second.handle);
    mpi_.errhandlerFree.attempt(&handler->second.handle);
  }
  setAside().handlers.erase(handler);
}

Session::Session(const Function &function, const Configuration *options)
    : mpi(Library::get(function.module->mpiLibrary())) {
  // An error that belongs to no valid communicator goes to the handler of one of these.
  for (Handle predefined : {mpi.world, mpi.self})
    borrowed_.try_emplace(predefined, mpi, predefined);
  const bool isGiven = options && options->isSet("communicator");
  world = communicator(parseCommunicator(mpi, isGiven ? options->options().communicator
                                                      : function.module->communicator()));
  mpi.commRank(world, &rank);
  mpi.commSize(world, &size);
}

Session::~Session() {
  if (mpi.hasEnded())
    return;
  for (auto &[number, transfer] : requests_)
    std::move(transfer).abandon();
  for (Handle communicator : owned_) {
    borrowed_.erase(communicator);
    mpi.commFree.attempt(&communicator);
  }
}

Handle Session::communicator(int64_t fortranHandle) {
  const Handle handle = mpi.fromFortran(fortranHandle);
  std::lock_guard lock(guard_);
  try {
    borrowed_.try_emplace(handle, mpi, handle);
  } catch (const MpiError &error) {
    throw MpiError(error.status,
                   handle == mpi.noCommunicator
                       ? "the communicator is MPI_COMM_NULL"
                       : "no communicator has the Fortran handle " + std::to_string(fortranHandle));
  }
  return handle;
}

void Session::own(Handle communicator) {
  std::lock_guard lock(guard_);
  owned_.push_back(communicator);
}

int64_t Session::keep(Transfer transfer) {
  std::lock_guard lock(guard_);
  requests_.emplace(++lastRequest_, std::move(transfer));
  return lastRequest_;
}

Transfer Session::take(int64_t request) {
  std::lock_guard lock(guard_);
  auto entry = requests_.extract(request);
  if (!entry)
    throw Error(RT_ERROR_CHECK, "the request has been waited for already, or is of another call");
  return std::move(entry.mapped());
}

void runWithMpi(const Function &function, std::span<rt_value> results, const Configuration *options,
                const std::function<void()> &call) {
  std::optional<Session> session;
  std::unique_lock<std::mutex> turn;
  try {
    session.emplace(function, options);
    if (function.info->mpiUse == MpiUse::Grid) {
      session->mailbox = &Mailbox::of(session->mpi, session->world);
      refuseNesting(session->mailbox);
      turn = session->mailbox->open();
    }
  } catch (const Error &error) {
    throw Error(error.code(), "@" + function.info->signature.name + ": " + error.what());
  }
  const Entered entered(*session);
  if (session->mailbox)
    runOnGrid(*session->mailbox, results, call);
  else
    call();
}

} // namespace rt::mpi
