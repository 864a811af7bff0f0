// The symbols of artifact/polling.h.
#include "engine/call/frame.h"

#include <algorithm>

namespace rt {
namespace {

/// Null for the frame that code makes for itself when the host calls it by address, on a thread
/// that is in no call.
Frame *ourFrame(abi::Frame *frame) {
  return frame->services->fail == kServices.fail ? static_cast<Frame *>(frame) : nullptr;
}

struct KernelLoop {
  abi::Task task;
  void *captures;

  /// An iteration may take microseconds or a second, so stretches grow while polls come too soon.
  static abi::Status runInStretches(abi::Frame *abiFrame, void *data, int64_t begin, int64_t end) {
    constexpr int64_t kLongestStretch = 64;
    const auto &self = *static_cast<KernelLoop *>(data);
    auto &frame = *static_cast<Frame *>(abiFrame);
    for (int64_t stretch = 1; begin < end;) {
      const int64_t next = begin + std::min(stretch, end - begin);
      if (abi::Status status = self.task(&frame, self.captures, begin, next))
        return status;
      const auto due = frame.thread.nextCheck;
      if (abi::Status status = frame.poll())
        return status;
      if (frame.thread.nextCheck == due)
        stretch = std::min(2 * stretch, kLongestStretch);
      begin = next;
    }
    return RT_OK;
  }
};

} // namespace

extern "C" [[gnu::visibility("default")]] abi::Status __rt_poll(abi::PolledFrame *frame) {
  frame->fuel = abi::kFullFuel;
  Frame *ours = ourFrame(frame);
  return ours ? ours->poll() : RT_OK;
}

extern "C" [[gnu::visibility("default")]] abi::Status
__rt_kernel_loop(abi::Frame *frame, int64_t count, abi::Task task, void *captures) {
  if (Frame *ours = ourFrame(frame); !ours || !ours->call.interruption.isPossible())
    return frame->services->parallelFor(frame, count, task, captures);
  KernelLoop loop{task, captures};
  return frame->services->parallelFor(frame, count, KernelLoop::runInStretches, &loop);
}

} // namespace rt
