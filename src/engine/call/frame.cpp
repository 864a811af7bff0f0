#include "engine/call/frame.h"

#include "engine/host/exceptions.h"

namespace rt {

static constinit thread_local ThreadState state;

ThreadState &threadState() {
  ThreadState &thread = state;
  if (thread.stackLimit == 0) [[unlikely]] {
    thread.stack = findThreadStack();
    thread.stackLimit = thread.stack.limit();
  }
  return thread;
}

abi::Frame *currentAbiFrame() { return state.frame; }

abi::Status Frame::fail(abi::Status code, std::string message) noexcept {
  if (code == RT_OK)
    code = RT_ERROR_INTERNAL;
  status = code;
  abi::Status none = RT_OK;
  if (call.status_.compare_exchange_strong(none, code, std::memory_order_relaxed))
    call.message_ = std::move(message);
  return code;
}

abi::Status Frame::failWithCurrentException(const char *where) {
  try {
    Error error = describeCurrentException(RT_ERROR_HOST, "a host function threw an exception");
    std::string prefix = where && *where ? where : "@" + call.function.info->signature.name;
    if (!prefix.ends_with(": "))
      prefix += ": ";
    return fail(error.code(), prefix + error.what());
  } catch (const std::bad_alloc &) {
    return fail(RT_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (...) {
    fail(RT_ERROR_HOST,
         "a host function ended its thread"); // if that is the pool's, the caller lives
    throw;
  }
}

abi::Status Frame::poll() {
  if (call.hasFailed())
    return status = call.status();
  if (!call.interruption.isPossible())
    return RT_OK;
  auto now = Interruption::Clock::now();
  if (now < thread.nextCheck)
    return RT_OK;
  thread.nextCheck = now + Interruption::kInterval;
  try {
    call.interruption.check();
    return RT_OK;
  } catch (...) {
    return failWithCurrentException();
  }
}

void Call::throwFailure() const { throw Error(static_cast<rt_code>(status()), message_); }

void Call::lockGlobals() {
  GlobalsLock *lock = &function.module->globalsLock();
  for (Frame *outer = frame.outer; outer; outer = outer->call.frame.outer) {
    Call &enclosing = outer->call;
    if (enclosing.function.module == function.module && enclosing.innerLock_) {
      lock = &*enclosing.innerLock_;
      break;
    }
  }
  if (interruption.isPossible()) {
    while (!lock->tryLock(function.globals))
      interruption.check();
  } else {
    lock->lock(function.globals);
  }
  heldLock_ = lock;
  innerLock_.emplace();
}

} // namespace rt
