// The state of a running call, and the part of it that each of its threads has.
#pragma once

#include "artifact/polling.h"
#include "engine/call/interruption.h"
#include "engine/host/output.h"
#include "engine/memory/ledger.h"
#include "engine/module.h"
#include "engine/threads/float_mode.h"
#include "engine/threads/stack.h"
#include "support/error.h"

#include <atomic>
#include <optional>
#include <span>

namespace rt {

class Call;
class DeviceSession;
struct Frame;

namespace mpi {
class Session;
} // namespace mpi

struct ThreadState {
  /// The innermost.
  Frame *frame = nullptr;
  StackBounds stack;
  /// Of `stack`; 0 until that has been looked up.
  uintptr_t stackLimit = 0;
  /// Of the innermost call that uses MPI.
  mpi::Session *mpiSession = nullptr;
  /// Until then, a poll does not check for an interruption.
  Interruption::Clock::time_point nextCheck;
};

ThreadState &threadState();
/// For abi::kCurrentFrameSymbol.
abi::Frame *currentAbiFrame();

extern const abi::Services kServices;

/// The message for abi::Services::fail. Any `%d` past `count` values stays as it is.
std::string formatFailure(const char *format, const int64_t *values, size_t count = SIZE_MAX);

/// While it lives, it is its thread's innermost frame.
struct Frame : abi::PolledFrame {
  Frame(Call &call, Ledger &ledger, ThreadState &thread, uintptr_t stackLimit, int64_t threadCount)
      : abi::PolledFrame{{&kServices, stackLimit, threadCount, RT_OK}, abi::kFullFuel}, call(call),
        ledger(ledger), thread(thread), outer(std::exchange(thread.frame, this)) {}
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame() { thread.frame = outer; }

  /// Records a failure unless the call has one already, and returns `code`.
  abi::Status fail(abi::Status code, std::string message) noexcept;
  /// The same for the exception that is being handled, with `where` before its message. An
  /// exception that is not ours is the host's. A thread's cancellation is passed on.
  abi::Status failWithCurrentException(const char *where = nullptr);
  /// Fails if the call is to stop: it is interrupted, or has failed on another thread.
  abi::Status poll();

  Call &call;
  Ledger &ledger;
  ThreadState &thread;
  Frame *const outer;
  /// Null until something is printed to the host's log.
  std::unique_ptr<LineBuffer> printed;
};

/// A buffer of the caller's in which generated code may build a result.
struct OfferedBuffer {
  char *data; // null for no offer
  uint64_t bytes;
  bool taken;
};

/// While it lives, generated code may run on this thread. It owns all that the code allocates.
class Call {
public:
  Call(const Function &function, const Configuration *options, ThreadState &thread,
       uintptr_t stackLimit)
      : Call(function, limitsOf(function, options), thread, stackLimit) {}
  [[gnu::always_inline]] ~Call() {
    if (heldLock_)
      heldLock_->unlock();
  }

  /// Waits until the function may use its module's globals. Throws an Error if it is interrupted.
  void takeTurn() {
    if (interruption.isPossible())
      interruption.check();
    if (function.globals != GlobalsAccess::None)
      lockGlobals();
  }

  bool hasFailed() const { return status_.load(std::memory_order_relaxed) != RT_OK; }
  abi::Status status() const { return status_.load(std::memory_order_relaxed); }
  /// Only once no task is running.
  [[noreturn]] void throwFailure() const;

  const Function &function;
  Ledger ledger;
  Frame frame;
  /// A call that a host function makes stops with the one that it is part of.
  const Interruption interruption;
  /// One for each result, or none at all.
  std::span<OfferedBuffer> offeredBuffers;
  /// Null on the CPU.
  DeviceSession *device = nullptr;
  mpi::Session *const mpiSession = frame.thread.mpiSession;

private:
  friend struct Frame;

  Call(const Function &function, const CallLimits &limits, ThreadState &thread,
       uintptr_t stackLimit)
      : function(function), ledger(*function.module->cpu().allocator, limits.memory),
        frame(*this, ledger, thread, stackLimit, limits.threads),
        interruption(limits, frame.outer ? &frame.outer->call.interruption : nullptr),
        floatMode_(function.runsHostCode) {}

  static CallLimits limitsOf(const Function &function, const Configuration *options) {
    CallLimits limits = function.module->limits();
    if (options)
      options->applyTo(limits);
    if (limits.threads == 0)
      limits.threads = function.module->cpu().defaultThreads;
    return limits;
  }

  void lockGlobals();

  DefaultFloatMode floatMode_;
  std::atomic<abi::Status> status_ = RT_OK;
  std::string message_;
  GlobalsLock *heldLock_ = nullptr;
  /// While this call has the turn, those that its callbacks make take turns under this lock.
  std::optional<GlobalsLock> innerLock_;
};

} // namespace rt
