#include "driver.h"

#include "../control.h"
#include "../failures.h"

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace rt::ptx {
namespace {

const pid_t kLoadingProcess = getpid();

int64_t liveObjects() {
  const Driver &state = driver();
  size_t count = state.allocations.size() + state.pinned.size() + state.streams.size() +
                 state.events.size() + state.modules.size();
  for (const Context &context : state.contexts)
    count += context.users;
  return static_cast<int64_t>(count);
}

/// Runs after the program's own static objects are gone.
[[gnu::destructor]] void reportLeaks() {
  if (liveObjects() == 0 || kLoadingProcess != getpid())
    return;
  const Driver &state = driver();
  std::fprintf(stderr,
               "test CUDA: leaked %zu allocations, %zu streams, %zu events, %zu modules and %d "
               "uses of a context\n",
               state.allocations.size() + state.pinned.size(), state.streams.size(),
               state.events.size(), state.modules.size(),
               state.contexts[0].users + state.contexts[1].users);
  std::fflush(nullptr);
  _exit(1);
}

} // namespace

Driver &driver() {
  static Driver &state = *new Driver; // outlives the host's exit handlers
  return state;
}

std::vector<Context *> &contextStack() {
  // Exit handlers run after the main thread's own objects are gone.
  static auto &stacks = *new std::map<pid_t, std::vector<Context *>>;
  thread_local const pid_t thread = gettid();
  return stacks[thread];
}

int capability() {
  const char *chosen = std::getenv("RT_TEST_CUDA_CAPABILITY");
  return chosen ? std::stoi(chosen) : 90;
}

int mostSharedBytes() {
  const std::map<int, int> kibibytes = {{70, 96}, {75, 64}, {80, 163}, {90, 227}, {100, 227}};
  return (kibibytes.contains(capability()) ? kibibytes.at(capability()) : 99) << 10;
}

Status enter(const char *function, Needs needs, const std::function<void()> &body) {
  std::lock_guard lock(driver().mutex);
  const bool finishes = needs == Needs::DriverToFinish || needs == Needs::ContextToFinish;
  const bool fails = test_gpus::failures().strikes(function);
  if (fails && !finishes)
    return Unknown;
  if (!driver().isInitialized && std::string_view(function) != "cuInit")
    return NotInitialized;
  try {
    const Context *context =
        needs == Needs::Context || needs == Needs::ContextToFinish ? &currentContext() : nullptr;
    if (!context || context->sticky == Success || finishes)
      body();
    return fails ? Unknown : context ? context->sticky : Success;
  } catch (const Refusal &refusal) {
    return refusal.status;
  } catch (const std::bad_alloc &) {
    return OutOfMemory;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "test CUDA: %s: %s\n", function, error.what());
    return InvalidValue;
  }
}

Context &currentContext() {
  if (contextStack().empty() || contextStack().back()->users == 0)
    throw Refusal{InvalidContext};
  return *contextStack().back();
}

Context &contextOfDevice(int device) {
  if (device < 0 || device >= kDevices)
    throw Refusal{InvalidDevice};
  return driver().contexts[device];
}

void requireCurrent(const Context *context) {
  if (context != &currentContext())
    throw Fault("the object belongs to a context that is not the current one");
}

Stream &streamOf(void *handle) {
  constexpr uintptr_t kLastDefaultStream = 2; // null, the legacy one and the thread's
  if (reinterpret_cast<uintptr_t>(handle) <= kLastDefaultStream)
    return currentContext().defaultStream;
  return *lookUp(driver().streams, handle);
}

void enqueue(Stream &stream, const std::function<void()> &work) {
  requireCurrent(stream.context);
  stream.work->add([work, &sticky = stream.context->sticky] {
    try {
      if (sticky == Success)
        work();
    } catch (const Fault &fault) {
      std::fprintf(stderr, "test CUDA: %s\n", fault.what());
      sticky = dynamic_cast<const Misalignment *>(&fault) ? MisalignedAddress : IllegalAddress;
    }
  });
}

} // namespace rt::ptx

int64_t rt_test_gpu_counter(const char *name) {
  rt::ptx::Driver &state = rt::ptx::driver();
  std::lock_guard lock(state.mutex);
  const std::map<std::string, int64_t> values = {
      {"live_objects", rt::ptx::liveObjects()},
      {"launches", state.counters.launches},
      {"workgroups", state.counters.workgroups},
      {"matrix_instructions", state.counters.matrixInstructions},
      {"loaded_capability", state.loadedCapability},
      {"waits", state.waits},
      {"allocations", state.allocationsMade},
      {"bytes_to_device", state.bytesToDevice},
      {"bytes_to_host", state.bytesToHost}};
  const auto found = values.find(name);
  return found == values.end() ? -1 : found->second;
}
