#pragma once

#include "engine/device/open_device.h"
#include "engine/device/stream_memory.h"

#include <limits>

namespace rt {

struct StreamSettings {
  uint64_t memoryLimit = std::numeric_limits<uint64_t>::max();
  /// The host's, as the `stream` option gives it.
  std::optional<uintptr_t> hostStream{};
  const Interruption *interruption = nullptr;
  /// It will end in `submit`, not in `wait`.
  bool enqueued = false;
  /// Whose kernels it runs.
  const DeviceProgram *program = nullptr;
};

/// One call's or copy's work on a queue, with the memory that it uses. After a failure or an
/// interruption, nothing that is pending touches the caller's host memory, and all further work
/// throws the same again.
class Stream {
public:
  explicit Stream(Device &device, const StreamSettings &settings = {});
  Stream(const Stream &) = delete;
  Stream &operator=(const Stream &) = delete;
  ~Stream();

  Device &device() const { return device_; }

  /// Before any work: says what it will do with the memory of values, and so follows the
  /// submissions that it must. Other libraries' memory puts it on their default stream.
  void begin(std::vector<Access> accesses);
  /// Holds its later work back until `earlier` is done.
  void follow(const SubmissionPtr &earlier);

  StreamMemory &memory() { return memory_; }
  /// Memory that its later work may use, whatever work had it before.
  PooledMemory takeFromPool(uint64_t bytes);
  /// Says where a result lies, in memory that will be taken.
  void promise(Span result) {
    accesses_.push_back({.span = result, .writes = true, .creates = true});
  }

  /// The host's side of a copy must be left alone while `usesHostMemory`.
  void copy(rt_copy_direction direction, void *to, const void *from, uint64_t bytes);
  /// Uploads the bytes as they are now, so the host may change or free them at once.
  void uploadSnapshot(void *to, const void *from, uint64_t bytes);
  void launch(rt_backend_kernel *kernel, const rt_launch &launch);
  bool usesHostMemory() const { return usesHostMemory_; }

  /// The abi::DeviceFault for the next launch.
  char *faultRecord();
  /// What an empty buffer points at, since a branch-free check may still touch one element.
  char *nowhere();

  /// Records an event. A timed one is for a Timing, which goes to the program's profile.
  Event mark(bool timed);
  void addTiming(Timing timing);

  /// Does nothing if nothing is pending. Throws the failure of work whose results it reads.
  void wait();
  /// Ends the stream, and leaves its work to the device. Null if it has waited instead.
  SubmissionPtr submit();
  /// The same where it has no work of its own, and stands for all that its stream has so far.
  void submitMarker();
  /// How many waits there have been, and how long they took.
  uint64_t waits() const { return waits_; }
  int64_t nanosecondsWaited() const { return nanosecondsWaited_; }
  /// What a kernel had recorded at the latest wait.
  const abi::DeviceFault &fault() const { return fault_; }

private:
  rt_backend_queue *queue();
  Lane lane() { return settings_.hostStream ? *settings_.hostStream : addressOf(queue()); }
  void fail(const Error &error);
  template <typename Wait>
  void block(Wait wait);
  template <typename Function, typename... Args>
  void onQueue(Function function, Args... args);
  void awaitKernels();
  char *stage(uint64_t bytes);
  SubmissionPtr detach(const SubmissionPtr &submission);
  void close(bool reusable) noexcept;

  Device &device_;
  OpenDevice &open_;
  StreamSettings settings_;
  /// Its work may go on after it has ended, so that it must not read the caller's host memory.
  bool mayBeLeft_;
  std::vector<Access> accesses_;

  /// On the host's stream, only `handle` and `record` serve, and for this Stream alone.
  OwnQueue queue_;
  std::optional<Error> failure_;
  bool pending_ = false;
  /// What is pending may take any time: a kernel, or work that is not ours.
  bool mayTakeLong_ = false;
  bool usesHostMemory_ = false;
  uint64_t waits_ = 0;
  int64_t nanosecondsWaited_ = 0;
  bool mayHaveFaulted_ = false;
  abi::DeviceFault fault_{};
  Holdings holdings_;
  StreamMemory memory_;
};

} // namespace rt
