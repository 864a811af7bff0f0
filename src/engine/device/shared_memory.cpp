#include "engine/device/shared_memory.h"

#include "engine/call/interruption.h"
#include "engine/device/stream.h"

namespace rt {

void lendMemory(Device &device, Span span, const Configuration *options) {
  if (span.empty())
    return;
  CallLimits limits;
  if (options)
    options->applyTo(limits);
  const Interruption interruption(limits);
  OpenDevice &open = device.open();
  // The other library may write it too.
  const Access access{.span = span, .reads = true, .writes = true};
  const Timeline::Conflicts conflicts = open.timeline.conflictsOf({&access, 1});
  if (!limits.stream)
    for (const SubmissionPtr &earlier : conflicts.earlier)
      open.timeline.finish(earlier, &interruption);
  for (const SubmissionPtr &cause : conflicts.causes)
    if (cause->done)
      cause->throwFailure(/*toDependent=*/true);

  if (limits.stream && !conflicts.earlier.empty()) {
    Stream stream(device,
                  {.hostStream = limits.stream, .interruption = &interruption, .enqueued = true});
    stream.begin({});
    for (const SubmissionPtr &earlier : conflicts.earlier)
      stream.follow(earlier);
    stream.submitMarker();
  }
  open.memory.share(span);
}

void takeMemoryBack(Device &device, Span span) noexcept {
  if (span.empty())
    return;
  try {
    // The stream that it was lent on may have been destroyed by now. The default one never is.
    Stream stream(device, {.hostStream = 0, .enqueued = true});
    stream.begin({{.span = span, .reads = true}});
    stream.submitMarker();
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): a deleter can tell nobody
  }
}

void giveMemoryBack(Device &device, Span span, std::shared_ptr<void> tensor) noexcept {
  try {
    Timeline &timeline = device.open().timeline;
    try {
      timeline.keepWhileUsed(span, tensor);
    } catch (const std::bad_alloc &) {
      timeline.finishAll(nullptr);
    }
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): a forked child has no work
  }
  tensor.reset();
}

} // namespace rt
