#include "engine/call/parallel_loop.h"

#include "engine/call/call_stack.h"
#include "engine/threads/loop_pieces.h"

#include <algorithm>

namespace rt {
namespace {

class ParallelLoop final : public ThreadPool::Job {
public:
  ParallelLoop(Frame &caller, int64_t count, int64_t seats, abi::Task task, void *captures)
      : pieces_(count, seats), caller_(caller), task_(task), captures_(captures) {
    caller_.ledger.share();
    // While it waits, a host's pool may give this thread other work, which is no part of the call.
    caller_.thread.frame = nullptr;
  }
  ParallelLoop(const ParallelLoop &) = delete;
  ParallelLoop &operator=(const ParallelLoop &) = delete;
  ~ParallelLoop() {
    caller_.thread.frame = innermost_;
    caller_.ledger.unshare();
  }

  void work(int64_t seat) override {
    ThreadState &thread = threadState();
    if (&thread == &caller_.thread && isOnCallersStack())
      return runPieces(seat, thread, caller_.stackLimit);
    if (hasStackToSpare(thread))
      return runPieces(seat, thread, thread.stackLimit);
    if (pieces_.areAllTaken())
      return;
    try {
      runOnOwnStack(*caller_.call.function.module->cpu().allocator,
                    [&](uintptr_t limit) { runPieces(seat, thread, limit); });
    } catch (const std::exception &) {
      if (&thread == &caller_.thread) // another thread leaves its pieces to this one
        throw;
    }
  }

  /// A host's callback may be one that only the calling thread can answer, as Python's is.
  bool watch() override {
    if (!caller_.call.interruption.isPossible())
      return false;
    Frame *hidden = std::exchange(caller_.thread.frame, innermost_);
    bool goesOn = caller_.poll() == RT_OK;
    caller_.thread.frame = hidden;
    return goesOn;
  }

private:
  /// Staying there makes endless recursion through the host end in an error.
  bool isOnCallersStack() const {
    uintptr_t here = stackPointer();
    return here < callersStackPointer_ && here + abi::kStackReserve > caller_.stackLimit;
  }

  void runPieces(int64_t seat, ThreadState &thread, uintptr_t stackLimit) {
    Call &call = caller_.call;
    Ledger ledger(&caller_.ledger);
    Frame frame(call, ledger, thread, stackLimit, /*threadCount=*/1);
    frame.services = caller_.services;
    try {
      pieces_.drain(seat, [&](int64_t begin, int64_t end) {
        if (call.hasFailed())
          return false;
        if (abi::Status status = task_(&frame, captures_, begin, end))
          frame.fail(status, "a task failed");
        return true;
      });
    } catch (...) {
      frame.failWithCurrentException();
    }
  }

  LoopPieces pieces_;
  Frame &caller_;
  Frame *innermost_ = caller_.thread.frame;
  uintptr_t callersStackPointer_ = stackPointer();
  abi::Task task_;
  void *captures_;
};

} // namespace

abi::Status runParallelLoop(abi::Frame *frame, int64_t count, abi::Task task, void *captures) {
  int64_t seats = std::min(count, frame->threadCount);
  if (seats <= 1)
    return count > 0 ? task(frame, captures, 0, count) : RT_OK;
  auto &caller = *static_cast<Frame *>(frame);
  try {
    ParallelLoop loop(caller, count, seats, task, captures);
    caller.call.function.module->cpu().run(loop, seats);
  } catch (const std::exception &) {
    caller.failWithCurrentException();
  }
  return frame->status = caller.call.status();
}

} // namespace rt
