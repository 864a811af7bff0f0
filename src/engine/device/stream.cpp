#include "engine/device/stream.h"

#include "engine/call/interruption.h"
#include "engine/device/program.h"

#include <cstring>

namespace rt {
namespace {

constexpr uint64_t kRecordBytes = 512;
/// A large upload goes in pieces, so that the device takes one while the host stages the next.
constexpr uint64_t kPieceBytes = uint64_t{8} << 20;
constexpr size_t kMostTimings = 4096;
constexpr abi::DeviceFault kNoFault{};

} // namespace

Stream::Stream(Device &device, const StreamSettings &settings)
    : device_(device), open_(device.open()), settings_(settings),
      memory_(*this, settings.memoryLimit) {
  const bool hasEvents = device.backend().create_event != nullptr;
  settings_.enqueued &= hasEvents;
  if (!hasEvents || (settings.interruption && !settings.interruption->isPossible()))
    settings_.interruption = nullptr;
  mayBeLeft_ = settings_.enqueued || settings_.interruption;
}

Stream::~Stream() {
  if (pending_ && mayBeLeft_ && !usesHostMemory_) {
    try {
      // The caller has been given an error, so nothing is left to report.
      failure_.reset();
      holdings_.causes.clear();
      detach(std::make_shared<Submission>());
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): it is waited for instead
    }
  }
  close(/*reusable=*/true);
}

void Stream::begin(std::vector<Access> accesses) {
  accesses_ = std::move(accesses);
  std::erase_if(accesses_, [](const Access &access) { return access.span.empty(); });
  auto isOurs = [&](const Access &access) { return open_.memory.isPrivate(access.span); };
  if (!settings_.hostStream && device_.backend().dlpack_device_type != 0 &&
      !std::ranges::all_of(accesses_, isOurs))
    settings_.hostStream = 0;
  if (settings_.hostStream)
    queue(); // so that a wrong one is always an error

  Timeline &timeline = open_.timeline;
  timeline.pollAll();
  if (settings_.enqueued)
    timeline.makeRoom(settings_.interruption);
  Timeline::Conflicts conflicts = timeline.conflictsOf(accesses_);
  holdings_.causes = std::move(conflicts.causes);
  for (const SubmissionPtr &earlier : conflicts.earlier)
    follow(earlier);
  if (!holdings_.causes.empty()) {
    queue();
    pending_ = true;
  }
}

rt_backend_queue *Stream::queue() {
  if (failure_)
    throw Error(*failure_);
  if (!queue_.handle) {
    queue_ = settings_.hostStream ? OwnQueue{open_.adoptQueue(*settings_.hostStream)}
                                  : open_.takeQueue(/*willWait=*/!settings_.enqueued);
    mayTakeLong_ = settings_.hostStream || queue_.latest;
  }
  return queue_.handle.get();
}

void Stream::close(bool reusable) noexcept {
  if (!queue_.handle)
    return;
  if (pending_ || !reusable) {
    try {
      callBackend(device_.name, device_.backend().wait, queue_.handle.get());
    } catch (const Error &error) {
      reusable = false;
      open_.timeline.failLane(settings_.hostStream.value_or(addressOf(queue_.handle.get())), error);
    }
  }
  if (mayHaveFaulted_ || fault_.check != 0)
    queue_.recordIsZero = false;
  if (reusable && !settings_.hostStream)
    open_.keepQueue(std::move(queue_));
  queue_ = {};
  pending_ = usesHostMemory_ = false;
}

void Stream::fail(const Error &error) {
  close(/*reusable=*/false); // now, since the caller may free what pending copies use
  failure_ = error;
}

template <typename Wait>
void Stream::block(Wait wait) {
  const int64_t start = nanosecondsNow();
  try {
    wait();
  } catch (const Error &error) {
    if (error.code() == RT_ERROR_CANCELLED) {
      failure_ = error;
    } else {
      open_.timeline.failLane(lane(), error);
      fail(error);
    }
    throw;
  }
  mayTakeLong_ = false;
  nanosecondsWaited_ += nanosecondsNow() - start;
}

template <typename Function, typename... Args>
void Stream::onQueue(Function function, Args... args) {
  rt_backend_queue *handle = queue();
  pending_ = true;
  try {
    callBackend(device_.name, function, handle, args...);
  } catch (const Error &error) {
    fail(error);
    throw;
  }
}

void Stream::follow(const SubmissionPtr &earlier) {
  Event end = open_.timeline.endOf(*earlier);
  if (!end || std::ranges::count(holdings_.events, end) != 0)
    return;
  const Lane own = lane();
  holdings_.events.push_back(end);
  // One handle of the host's may stand for several streams, such as one for each thread.
  if (earlier->lane != own || settings_.hostStream)
    onQueue(device_.backend().order_after, end.get());
  pending_ = mayTakeLong_ = true;
}

PooledMemory Stream::takeFromPool(uint64_t bytes) {
  PooledMemory memory = open_.allocate(bytes, lane(), settings_.interruption);
  for (const SubmissionPtr &user : memory.users)
    follow(user);
  memory.users.clear();
  return memory;
}

void Stream::copy(rt_copy_direction direction, void *to, const void *from, uint64_t bytes) {
  if (bytes == 0)
    return;
  if (direction == RT_COPY_TO_DEVICE && mayBeLeft_)
    return uploadSnapshot(to, from, bytes);
  if (direction == RT_COPY_TO_HOST)
    awaitKernels();
  onQueue(device_.backend().copy, direction, to, from, bytes);
  usesHostMemory_ |= direction != RT_COPY_ON_DEVICE;
}

char *Stream::stage(uint64_t bytes) {
  const bool pins = mayBeLeft_ && device_.backend().allocate_pinned;
  return holdings_.staging.reserve(bytes, pins ? &open_.pinned : nullptr);
}

void Stream::uploadSnapshot(void *to, const void *from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes; done += kPieceBytes) {
    if (holdings_.staging.reservedBytes() >= Staging::kMostBytes)
      wait();
    const uint64_t piece = std::min(bytes - done, kPieceBytes);
    const void *staged = std::memcpy(stage(piece), static_cast<const char *>(from) + done, piece);
    onQueue(device_.backend().copy, RT_COPY_TO_DEVICE, pointerTo(addressOf(to) + done), staged,
            piece);
  }
}

void Stream::launch(rt_backend_kernel *kernel, const rt_launch &launch) {
  onQueue(device_.backend().launch, kernel, &launch);
  mayTakeLong_ = true;
}

char *Stream::nowhere() {
  queue();
  if (!queue_.record)
    queue_.record = std::make_unique<PooledMemory>(takeFromPool(kRecordBytes));
  return queue_.record->address + kRecordBytes / 2;
}

char *Stream::faultRecord() {
  char *record = nowhere() - kRecordBytes / 2;
  if (!queue_.recordIsZero) {
    uploadSnapshot(record, &kNoFault, sizeof kNoFault);
    queue_.recordIsZero = true;
  }
  mayHaveFaulted_ = true;
  return record;
}

Event Stream::mark(bool timed) {
  Event event = holdings_.events.emplace_back(open_.events.take(timed));
  onQueue(device_.backend().record_event, event.get());
  return event;
}

void Stream::addTiming(Timing timing) {
  holdings_.timings.push_back(std::move(timing));
  if (holdings_.timings.size() >= kMostTimings)
    wait();
}

/// The part of a wait that can be interrupted. It comes before any download, since a call cannot
/// return while one is pending.
void Stream::awaitKernels() {
  queue();
  if (!settings_.interruption || !mayTakeLong_ || usesHostMemory_)
    return;
  Event event = mark(/*timed=*/false);
  block([&] { open_.events.wait(event, settings_.interruption); });
}

void Stream::wait() {
  if (failure_)
    throw Error(*failure_);
  if (!pending_)
    return;
  awaitKernels();
  if (mayHaveFaulted_)
    copy(RT_COPY_TO_HOST, &fault_, queue_.record->address, sizeof fault_);
  block([&] { callBackend(device_.name, device_.backend().wait, queue()); });
  pending_ = usesHostMemory_ = mayHaveFaulted_ = false;
  queue_.latest = nullptr;
  ++waits_;

  const Holdings over = std::exchange(holdings_, {});
  open_.timeline.pollAll();
  try {
    for (const SubmissionPtr &cause : over.causes) {
      open_.timeline.finish(cause);
      cause->throwFailure(/*toDependent=*/true);
    }
    for (const Timing &timing : over.timings)
      settings_.program->account(timing);
  } catch (const Error &error) {
    failure_ = error;
    throw;
  }
  open_.timeline.mend(accesses_);
}

SubmissionPtr Stream::submit() {
  if (!pending_ || !settings_.enqueued || usesHostMemory_) {
    wait();
    return nullptr;
  }
  auto submission = std::make_shared<Submission>();
  if (mayHaveFaulted_) {
    auto *fault = new (stage(sizeof fault_)) abi::DeviceFault{};
    onQueue(device_.backend().copy, RT_COPY_TO_HOST, fault, queue_.record->address, sizeof fault_);
    submission->fault = fault;
  }
  return detach(submission);
}

void Stream::submitMarker() {
  auto submission = std::make_shared<Submission>();
  submission->isMarker = true;
  holdings_.causes.clear();
  detach(submission);
}

SubmissionPtr Stream::detach(const SubmissionPtr &submission) {
  std::vector<PooledMemory *> used = memory_.all();
  if (queue_.record && settings_.hostStream)
    used.push_back(queue_.record.get());
  for (PooledMemory *memory : used)
    memory->users.reserve(1);

  submission->lane = lane();
  submission->program = settings_.program;
  submission->accesses = accesses_;
  submission->end = mark(/*timed=*/false);
  std::swap(submission->holdings, holdings_);
  if (settings_.hostStream)
    submission->holdings.adoptedQueue = std::move(queue_.handle);
  try {
    open_.timeline.add(submission);
  } catch (const std::exception &) {
    if (settings_.hostStream)
      queue_.handle = std::move(submission->holdings.adoptedQueue);
    std::swap(submission->holdings, holdings_);
    throw;
  }

  for (PooledMemory *memory : used)
    memory->users.push_back(submission);
  queue_.latest = submission;
  pending_ = false;
  close(/*reusable=*/true);
  return submission;
}

} // namespace rt
