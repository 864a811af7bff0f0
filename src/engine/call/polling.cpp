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

  static abi::Status runInStretches(abi::Frame *frame, void *data, int64_t begin, int64_t end) {
    constexpr int64_t kStretch = 8;
    const auto &self = *static_cast<KernelLoop *>(data);
    abi::Status status = RT_OK;
    for (; begin < end && status == RT_OK; begin += std::min(kStretch, end - begin)) {
      status = self.task(frame, self.captures, begin, begin + std::min(kStretch, end - begin));
      if (status == RT_OK)
        status = static_cast<Frame *>(frame)->poll();
    }
    return status;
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
