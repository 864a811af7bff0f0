// Work that a device goes on with after the call that enqueued it has returned.
#pragma once

#include "engine/device/events.h"
#include "engine/device/staging.h"
#include "runtime/runtime.h"

#include <atomic>

namespace rt {

class DeviceProgram;

/// What some work does with device memory that outlives it.
struct Access {
  Span span;
  /// What was there before matters. A write that leaves gaps counts too.
  bool reads = false;
  bool writes = false;
  /// It is a new result, which has no meaning at all if the work fails.
  bool creates = false;
};

/// A run of a profiled kernel, whose time is known once its events are reached.
struct Timing {
  Event start;
  Event end;
  int64_t number;
  rt_profile_entry sample;
};

/// Shared by the work that failed and all that used what it wrote.
struct Failure {
  explicit Failure(Error error) : error(std::move(error)) {}

  Error error;
  std::atomic<bool> reported = false;
};

struct DestroyQueue {
  const Driver *driver;
  void operator()(rt_backend_queue *queue) const { tryBackend(driver->table.destroy_queue, queue); }
};
using QueuePtr = std::unique_ptr<rt_backend_queue, DestroyQueue>;

/// What must last until enqueued work is done.
struct Holdings {
  /// Those that it records, or is ordered after.
  std::vector<Event> events;
  Staging staging;
  std::vector<Timing> timings;
  /// The work that writes what this reads.
  std::vector<SubmissionPtr> causes;
  QueuePtr adoptedQueue;
  /// Other libraries' tensors that the host has released.
  std::vector<std::shared_ptr<void>> tensors;
};

/// Once it is on a Timeline, only that changes it.
struct Submission {
  /// Only once it is done. Does nothing if it went well.
  void throwFailure(bool toDependent = false) const {
    if (!failure)
      return;
    failure->reported = true;
    if (!toDependent && !failedEarlier)
      throw Error(failure->error);
    throw Error(failure->error.code(),
                std::string("the call that wrote this input failed: ") + failure->error.what());
  }

  Lane lane = 0;
  /// Null unless it is a call.
  const DeviceProgram *program = nullptr;
  /// It only stands for another library's work on its stream.
  bool isMarker = false;
  /// Where its kernels' record is copied to. Null if none of them has a check.
  const abi::DeviceFault *fault = nullptr;
  std::vector<Access> accesses;
  Event end;
  Holdings holdings;

  std::shared_ptr<Failure> failure;
  /// The failure is that of one of its causes.
  bool failedEarlier = false;
  std::atomic<bool> done = false;
};

} // namespace rt
