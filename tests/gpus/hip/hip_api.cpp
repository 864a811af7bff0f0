// The functions of libamdhip64. They are stricter than the real ones: queued work runs only when it
// is waited for, and an object is used only while its device is the current one.

#include "../control.h"
#include "../deferred_queue.h"
#include "../failures.h"
#include "dispatch.h"

#include <cstdio>
#include <cstring>
#include <mutex>
#include <unistd.h>
#include <utility>

using namespace rt::gfx942;
using rt::test_gpus::DeferredQueue;
using rt::test_gpus::Mark;

namespace {

enum Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  Unknown = 999
};

constexpr int kDevices = 2;
constexpr size_t kMemoryBytes = size_t{4} << 30;

struct Stream {
  int device;
  std::shared_ptr<DeferredQueue> work = std::make_shared<DeferredQueue>();
};

struct Event {
  int device;
  bool timed;
  std::shared_ptr<Mark> mark{};
};

struct Module {
  int device;
  std::shared_ptr<CodeObject> code;
};

struct Driver {
  std::mutex mutex;
  pid_t process = getpid();
  DeviceMemory memory[kDevices] = {DeviceMemory(0), DeviceMemory(1)};
  std::map<void *, int> allocations; // and their devices
  std::map<void *, std::unique_ptr<char[]>> pinned;
  Stream defaultStreams[kDevices] = {{0}, {1}};
  std::map<void *, std::unique_ptr<Stream>> streams;
  std::map<void *, std::unique_ptr<Event>> events;
  std::map<void *, std::unique_ptr<Module>> modules;
  std::map<const void *, Module *> functions;

  Counters counters;
  int64_t waits = 0, allocationsMade = 0, bytesToDevice = 0, bytesToHost = 0;

  size_t liveObjects() const {
    return allocations.size() + pinned.size() + streams.size() + events.size() + modules.size();
  }
};

Driver &driver = *new Driver; // outlives the host's exit handlers
thread_local int currentDevice = 0;
thread_local Status lastError = Success;

Status remembered(Status status) {
  if (status != Success && status != NotReady)
    lastError = status;
  return status;
}

/// Runs after the program's own static objects are gone.
[[gnu::destructor]] void reportLeaks() {
  if (driver.liveObjects() == 0 || driver.process != getpid())
    return;
  std::fprintf(stderr,
               "test HIP: leaked %zu allocations, %zu streams, %zu events and %zu modules\n",
               driver.allocations.size() + driver.pinned.size(), driver.streams.size(),
               driver.events.size(), driver.modules.size());
  std::fflush(nullptr);
  _exit(1);
}

enum class WhenFailed : uint8_t { DoesNothing, StillActs };

/// Runs the body of `function`. A Fault in it is printed, and returned as `statusOfFault`.
Status enter(const char *function, Status statusOfFault, const std::function<Status()> &body,
             WhenFailed whenFailed = WhenFailed::DoesNothing) {
  std::lock_guard lock(driver.mutex);
  const bool fails = rt::test_gpus::failures().strikes(function);
  if (fails && whenFailed == WhenFailed::DoesNothing)
    return remembered(Unknown);
  try {
    Status status = body();
    return remembered(fails ? Unknown : status);
  } catch (const std::bad_alloc &) {
    return remembered(OutOfMemory);
  } catch (const std::exception &error) {
    std::fprintf(stderr, "test HIP: %s: %s\n", function, error.what());
    return remembered(statusOfFault);
  }
}

Status query(const char *function, int device, const std::function<void()> &body) {
  return enter(function, InvalidValue, [&] {
    if (device < 0 || device >= kDevices)
      return InvalidDevice;
    body();
    return Success;
  });
}

template <typename Objects, typename Handle>
auto &lookUp(Objects &objects, Handle handle) {
  auto found = objects.find(handle);
  if (found == objects.end())
    throw Fault("the handle is not a live object of its kind");
  return found->second;
}

void requireCurrent(int device) {
  if (device != currentDevice)
    throw Fault("the object belongs to a device that is not the current one");
}

Stream &streamOf(void *handle) {
  return handle ? *lookUp(driver.streams, handle) : driver.defaultStreams[currentDevice];
}

Mark &markOf(void *event) {
  const std::shared_ptr<Mark> &mark = lookUp(driver.events, event)->mark;
  if (!mark)
    throw Fault("the event has not been recorded");
  return *mark;
}

void requireReached(const Event &event) {
  if (event.mark && !event.mark->isReached())
    throw Fault("the event was never waited for");
}

uint64_t addressOf(const void *pointer) { return reinterpret_cast<uint64_t>(pointer); }

} // namespace

#pragma GCC visibility push(default)
extern "C" {

const char *hipGetErrorName(int status) {
  switch (status) {
  case Success:
    return "hipSuccess";
  case InvalidValue:
    return "hipErrorInvalidValue";
  case OutOfMemory:
    return "hipErrorOutOfMemory";
  case InvalidDevice:
    return "hipErrorInvalidDevice";
  case InvalidImage:
    return "hipErrorInvalidImage";
  case InvalidHandle:
    return "hipErrorInvalidHandle";
  case NotFound:
    return "hipErrorNotFound";
  case IllegalAddress:
    return "hipErrorIllegalAddress";
  default:
    return "hipErrorUnknown";
  }
}

int hipGetLastError() { return std::exchange(lastError, Success); }

int hipGetDeviceCount(int *count) {
  return query(__func__, 0, [&] { *count = kDevices; });
}

int hipGetDevice(int *device) {
  return query(__func__, 0, [&] { *device = currentDevice; });
}

int hipSetDevice(int device) {
  return query(__func__, device, [&] { currentDevice = device; });
}

int hipGetDevicePropertiesR0600(char *properties, int device) {
  return query(__func__, device, [&] {
    std::memset(properties, 0, 1472);
    std::snprintf(properties, 256, "gfx942 interpreter %d", device);
    std::snprintf(properties + 1160, 256, "gfx942:sramecc+:xnack-");
  });
}

int hipDeviceTotalMem(size_t *bytes, int device) {
  return query(__func__, device, [&] { *bytes = kMemoryBytes; });
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
  return query(__func__, device, [&] {
    const std::map<int, int> attributes = {
        {26, 1024},      {27, 1024},           {28, 1024},  // block
        {29, INT32_MAX}, {30, 65536},          {31, 65536}, // grid
        {56, 1024},      {74, kMaxSharedBytes}};
    *value = attributes.at(attribute);
  });
}

int hipMalloc(void **pointer, size_t size) {
  return enter(__func__, InvalidValue, [&] {
    if (size > kMemoryBytes)
      return OutOfMemory;
    *pointer = reinterpret_cast<void *>(driver.memory[currentDevice].allocate(size));
    driver.allocations[*pointer] = currentDevice;
    ++driver.allocationsMade;
    return Success;
  });
}

int hipFree(void *pointer) {
  auto body = [&] {
    driver.memory[lookUp(driver.allocations, pointer)].release(addressOf(pointer));
    driver.allocations.erase(pointer);
    return Success;
  };
  return enter(__func__, InvalidValue, body, WhenFailed::StillActs);
}

int hipHostMalloc(void **pointer, size_t size, unsigned) {
  return enter(__func__, InvalidValue, [&] {
    auto bytes = std::make_unique<char[]>(size);
    *pointer = bytes.get();
    driver.pinned[*pointer] = std::move(bytes);
    ++driver.allocationsMade;
    return Success;
  });
}

int hipHostFree(void *pointer) {
  auto body = [&] { return driver.pinned.erase(pointer) == 1 ? Success : InvalidValue; };
  return enter(__func__, InvalidValue, body, WhenFailed::StillActs);
}

int hipStreamCreateWithFlags(void **handle, unsigned) {
  return enter(__func__, InvalidValue, [&] {
    auto stream = std::make_unique<Stream>(Stream{currentDevice});
    *handle = stream.get();
    driver.streams[*handle] = std::move(stream);
    return Success;
  });
}

int hipStreamDestroy(void *handle) {
  auto body = [&] {
    bool busy = !lookUp(driver.streams, handle)->work->isIdle();
    driver.streams.erase(handle);
    if (busy)
      throw Fault("the stream has work that was never waited for");
    return Success;
  };
  return enter(__func__, InvalidHandle, body, WhenFailed::StillActs);
}

int hipStreamSynchronize(void *handle) {
  auto body = [&] {
    ++driver.waits;
    streamOf(handle).work->finish();
    return Success;
  };
  return enter(__func__, IllegalAddress, body, WhenFailed::StillActs);
}

int hipStreamGetDevice(void *handle, int *device) {
  return enter(__func__, InvalidHandle, [&] {
    *device = streamOf(handle).device;
    return Success;
  });
}

int hipStreamWaitEvent(void *handle, void *event, unsigned) {
  return enter(__func__, InvalidHandle, [&] {
    Stream &stream = streamOf(handle);
    requireCurrent(stream.device);
    if (!markOf(event).isReached())
      stream.work->add([mark = driver.events.at(event)->mark] { mark->reach(); });
    return Success;
  });
}

int hipEventCreateWithFlags(void **handle, unsigned flags) {
  return enter(__func__, InvalidValue, [&] {
    constexpr unsigned kDisableTiming = 2;
    auto event = std::make_unique<Event>(Event{currentDevice, !(flags & kDisableTiming)});
    *handle = event.get();
    driver.events[*handle] = std::move(event);
    return Success;
  });
}

int hipEventDestroy(void *handle) {
  auto body = [&] {
    std::unique_ptr<Event> event = std::move(lookUp(driver.events, handle));
    driver.events.erase(handle);
    requireReached(*event);
    return Success;
  };
  return enter(__func__, InvalidHandle, body, WhenFailed::StillActs);
}

int hipEventRecord(void *handle, void *stream) {
  return enter(__func__, InvalidHandle, [&] {
    Event &event = *lookUp(driver.events, handle);
    requireCurrent(event.device);
    requireCurrent(streamOf(stream).device);
    requireReached(event);
    event.mark = Mark::place(streamOf(stream).work, [] { return driver.counters.launches; });
    return Success;
  });
}

int hipEventQuery(void *event) {
  return enter(__func__, IllegalAddress, [&] { return markOf(event).poll() ? Success : NotReady; });
}

int hipEventSynchronize(void *event) {
  auto body = [&] {
    driver.waits += !markOf(event).isReached();
    markOf(event).wait();
    return Success;
  };
  return enter(__func__, IllegalAddress, body, WhenFailed::StillActs);
}

/// By this device's clock a launch takes a millisecond, and nothing else takes time.
int hipEventElapsedTime(float *milliseconds, void *start, void *end) {
  return enter(__func__, InvalidHandle, [&] {
    for (void *event : {start, end})
      if (!markOf(event).isReached() || !driver.events.at(event)->timed)
        throw Fault("the event has no time");
    *milliseconds = static_cast<float>(markOf(end).time - markOf(start).time);
    return Success;
  });
}

int hipMemcpyAsync(void *to, const void *from, size_t size, int kind, void *handle) {
  return enter(__func__, InvalidValue, [&] {
    Stream &stream = streamOf(handle);
    requireCurrent(stream.device);
    if (kind < 1 || kind > 3)
      return InvalidValue;
    bool toDevice = kind & 1, fromDevice = kind & 2;
    stream.work->add([=, &memory = driver.memory[stream.device]] {
      std::memmove(toDevice ? memory.at(addressOf(to), size) : to,
                   fromDevice ? memory.at(addressOf(from), size) : from, size);
      if (toDevice != fromDevice)
        (toDevice ? driver.bytesToDevice : driver.bytesToHost) += static_cast<int64_t>(size);
    });
    return Success;
  });
}

int hipModuleLoadData(void **handle, const void *image) {
  return enter(__func__, InvalidImage, [&] {
    auto module = std::make_unique<Module>(
        Module{currentDevice, std::make_shared<CodeObject>(driver.memory[currentDevice], image)});
    *handle = module.get();
    driver.modules[*handle] = std::move(module);
    return Success;
  });
}

int hipModuleUnload(void *handle) {
  auto body = [&] {
    for (const auto &entry : lookUp(driver.modules, handle)->code->kernels)
      driver.functions.erase(&entry.second);
    driver.modules.erase(handle);
    return Success;
  };
  return enter(__func__, InvalidHandle, body, WhenFailed::StillActs);
}

int hipModuleGetFunction(const void **function, void *handle, const char *name) {
  return enter(__func__, InvalidHandle, [&] {
    Module &module = *lookUp(driver.modules, handle);
    requireCurrent(module.device);
    auto kernel = module.code->kernels.find(name);
    if (kernel == module.code->kernels.end())
      return NotFound;
    *function = &kernel->second;
    driver.functions[*function] = &module;
    return Success;
  });
}

int hipModuleLaunchKernel(const void *function, unsigned countX, unsigned countY, unsigned countZ,
                          unsigned sizeX, unsigned sizeY, unsigned sizeZ, unsigned sharedBytes,
                          void *handle, void **arguments, void **) {
  return enter(__func__, InvalidValue, [&] {
    Stream &stream = streamOf(handle);
    Module &module = *lookUp(driver.functions, function);
    requireCurrent(stream.device);
    requireCurrent(module.device);
    Dispatch dispatch(*static_cast<const Kernel *>(function), {countX, countY, countZ},
                      {sizeX, sizeY, sizeZ}, sharedBytes, arguments);
    stream.work->add([dispatch, code = std::weak_ptr(module.code), device = stream.device] {
      if (code.expired())
        throw Fault("a kernel was unloaded before it ran");
      dispatch.run(driver.memory[device], driver.counters);
    });
    return Success;
  });
}

int64_t rt_test_gpu_counter(const char *name) {
  std::lock_guard lock(driver.mutex);
  const Counters &counters = driver.counters;
  const std::map<std::string, int64_t> values = {
      {"live_objects", driver.liveObjects()},
      {"launches", counters.launches},
      {"workgroups", counters.workgroups},
      {"waits", driver.waits},
      {"allocations", driver.allocationsMade},
      {"bytes_to_device", driver.bytesToDevice},
      {"bytes_to_host", driver.bytesToHost},
      {"loaded_bytes", counters.loads.bytes},
      {"stored_bytes", counters.stores.bytes},
      {"load_transactions", counters.loads.transactions},
      {"store_transactions", counters.stores.transactions}};
  auto found = values.find(name);
  return found == values.end() ? -1 : found->second;
}
}
#pragma GCC visibility pop
