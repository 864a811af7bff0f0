// The state behind the functions of libcuda, and what they all check. They are stricter than the
// real ones: queued work runs only when it is waited for, and an object is used only while its
// context is current. A context is a device's primary one; there are no others.
#pragma once

#include "../deferred_queue.h"
#include "module.h"

#include <mutex>

namespace rt::ptx {

enum Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  MisalignedAddress = 716,
  Unknown = 999
};

/// Ends a function with a status. Unlike a Fault it is no mistake, so it is not printed.
struct Refusal {
  Status status;
};

constexpr int kDevices = 2;
constexpr size_t kMemoryBytes = size_t{4} << 30;
constexpr std::array<uint32_t, 3> kMostThreads{1024, 1024, 64};
constexpr std::array<uint32_t, 3> kMostBlocks{INT32_MAX, 65535, 65535};

struct Context;

struct Stream {
  Context *context;
  std::shared_ptr<test_gpus::DeferredQueue> work = std::make_shared<test_gpus::DeferredQueue>();
};

struct Event {
  Context *context;
  bool isTimed;
  std::shared_ptr<test_gpus::Mark> mark{};
};

struct LoadedModule {
  Context *context;
  std::shared_ptr<Module> code;
};

struct Function {
  const LoadedModule *module;
  /// The most that a launch may give it.
  size_t dynamicSharedBytes;
};

struct Context {
  explicit Context(int device) : memory(4 + device) {} // apart from the other test GPUs' addresses

  DeviceMemory memory;
  Stream defaultStream{this};
  int users = 0;
  /// A kernel's failure, which every later call returns until the last user has gone.
  Status sticky = Success;
};

template <typename Object>
using Handles = std::map<void *, std::unique_ptr<Object>>;

struct Driver {
  std::mutex mutex;
  bool isInitialized = false;
  Context contexts[kDevices] = {Context(0), Context(1)};
  std::map<uint64_t, Context *> allocations;
  Handles<char[]> pinned;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<LoadedModule> modules;
  std::map<const Kernel *, Function> functions;

  Counters counters;
  int64_t waits = 0, allocationsMade = 0, bytesToDevice = 0, bytesToHost = 0;
  int64_t loadedCapability = 0; // of the latest module
};

Driver &driver();
/// This thread's, the current one last.
std::vector<Context *> &contextStack();
/// As in "sm_90", which it is unless RT_TEST_CUDA_CAPABILITY says otherwise.
int capability();
/// That a workgroup can have.
int mostSharedBytes();

enum class Needs : uint8_t {
  Driver,
  Context,
  /// These two free or wait, and do so even if they are made to fail.
  DriverToFinish,
  ContextToFinish
};

/// Runs the body of `function`, under the driver's lock.
Status enter(const char *function, Needs needs, const std::function<void()> &body);

Context &currentContext();
Context &contextOfDevice(int device);
void requireCurrent(const Context *context);
/// Of the current context.
Stream &streamOf(void *handle);
/// Queues work whose Fault is printed, and makes the context fail.
void enqueue(Stream &stream, const std::function<void()> &work);

template <typename Objects, typename Handle>
auto &lookUp(Objects &objects, Handle handle) {
  auto found = objects.find(handle);
  if (found == objects.end())
    throw Fault("the handle is not a live object of its kind");
  return found->second;
}

template <typename Object>
void *keep(Handles<Object> &objects, std::unique_ptr<Object> object) {
  void *handle = object.get();
  objects[handle] = std::move(object);
  return handle;
}

/// Removes an object of the current context.
template <typename Object>
std::unique_ptr<Object> take(Handles<Object> &objects, void *handle) {
  requireCurrent(lookUp(objects, handle)->context);
  return std::move(objects.extract(handle).mapped());
}

} // namespace rt::ptx
