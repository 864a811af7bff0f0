#include "engine/device/timeline.h"

#include "engine/device/program.h"

namespace rt {
namespace {

constexpr size_t kMostUnfinished = 256;

template <typename Predicate>
bool anyMeeting(std::span<const Access> accesses, Span span, Predicate matches) {
  return std::ranges::any_of(
      accesses, [&](const Access &access) { return access.span.meets(span) && matches(access); });
}

bool touches(const Submission &submission, Span span) {
  return anyMeeting(submission.accesses, span, [](const Access &) { return true; });
}

bool reads(std::span<const Access> accesses, Span span) {
  return anyMeeting(accesses, span, [](const Access &access) { return access.reads; });
}

bool writes(std::span<const Access> accesses, Span span) {
  return anyMeeting(accesses, span, [](const Access &access) { return access.writes; });
}

/// Reads what its kernels have left for the host.
void conclude(Submission &submission) {
  try {
    if (submission.fault)
      if (std::optional<std::string> message = submission.program->describe(*submission.fault))
        throw Error(RT_ERROR_CHECK, *message);
    for (const Timing &timing : submission.holdings.timings)
      submission.program->account(timing);
  } catch (const Error &error) {
    submission.failure = std::make_shared<Failure>(error);
  }
}

} // namespace

Timeline::Conflicts Timeline::conflictsOf(std::span<const Access> accesses) {
  Conflicts conflicts;
  std::scoped_lock lock(mutex_);
  for (auto next = unfinished_.rbegin(); next != unfinished_.rend(); ++next) {
    bool feeds = false, isOverwritten = false;
    for (const Access &access : (*next)->accesses) {
      feeds |= access.writes && reads(accesses, access.span);
      isOverwritten |= writes(accesses, access.span);
    }
    if (feeds || isOverwritten)
      conflicts.earlier.push_back(*next);
    if (feeds)
      conflicts.causes.push_back(*next);
  }
  // The host knows that a buffer of its own is partly written, once it has seen the error.
  std::erase_if(spoiled_, [](const Spoiled &spoiled) {
    return !spoiled.access.creates && spoiled.by->failure->reported;
  });
  for (const Spoiled &spoiled : spoiled_)
    if (reads(accesses, spoiled.access.span))
      conflicts.causes.push_back(spoiled.by);
  return conflicts;
}

Event Timeline::endOf(const Submission &submission) {
  std::scoped_lock lock(mutex_);
  return submission.end;
}

void Timeline::add(const SubmissionPtr &submission) {
  std::scoped_lock lock(mutex_);
  unfinished_.reserve(unfinished_.size() + 1);
  // From now on this one stands for all earlier uses of what it writes.
  for (const Access &access : submission->accesses)
    if (access.writes)
      for (const SubmissionPtr &earlier : unfinished_)
        std::erase_if(earlier->accesses,
                      [&](const Access &other) { return access.span.contains(other.span); });
  mendLocked(submission->accesses);
  unfinished_.push_back(submission);
}

void Timeline::mend(std::span<const Access> accesses) {
  std::scoped_lock lock(mutex_);
  mendLocked(accesses);
}

void Timeline::mendLocked(std::span<const Access> accesses) {
  for (const Access &access : accesses)
    if (access.writes && !reads(accesses, access.span))
      std::erase_if(spoiled_, [&](const Spoiled &spoiled) {
        return access.span.contains(spoiled.access.span);
      });
}

void Timeline::failLane(Lane lane, const Error &error) {
  auto failure = std::make_shared<Failure>(error);
  std::scoped_lock lock(mutex_);
  for (const SubmissionPtr &submission : unfinished_)
    if (submission->lane == lane && !submission->failure)
      submission->failure = failure;
}

bool Timeline::poll(const SubmissionPtr &submission) {
  try {
    if (Event end = endOf(*submission); end && !events_.isReached(end))
      return false;
  } catch (const Error &error) {
    retire(submission, &error);
  }
  retire(submission, nullptr);
  return true;
}

void Timeline::finish(const SubmissionPtr &submission, const Interruption *interruption) {
  try {
    if (Event end = endOf(*submission))
      events_.wait(end, interruption);
  } catch (const Error &error) {
    if (error.code() != RT_ERROR_DEVICE && error.code() != RT_ERROR_OUT_OF_MEMORY)
      throw;
    retire(submission, &error);
  }
  retire(submission, nullptr);
}

void Timeline::retire(const SubmissionPtr &submission, const Error *deviceFailure) {
  if (submission->done)
    return;
  std::unique_lock lock(mutex_);
  const std::vector<SubmissionPtr> causes = submission->holdings.causes;
  lock.unlock();
  for (const SubmissionPtr &cause : causes)
    finish(cause); // it ran first, so this does not block

  lock.lock();
  if (submission->done)
    return;
  auto failed = std::ranges::find_if(
      causes, [](const SubmissionPtr &one) { return one->failure != nullptr; });
  submission->failedEarlier = failed != causes.end();
  if (submission->failedEarlier)
    submission->failure = (*failed)->failure;
  else if (deviceFailure)
    submission->failure = std::make_shared<Failure>(*deviceFailure);
  else if (!submission->failure)
    conclude(*submission);
  for (const Access &access : submission->accesses)
    if (submission->failure && access.writes)
      spoiled_.push_back({access, submission});

  const Holdings holdings = std::move(submission->holdings);
  submission->end = nullptr;
  submission->done = true;
  std::erase(unfinished_, submission);
  lock.unlock(); // first, since a tensor's deleter may do anything
}

std::vector<SubmissionPtr> Timeline::unfinished() {
  std::scoped_lock lock(mutex_);
  return unfinished_;
}

void Timeline::finishAll(const DeviceProgram *program, const Interruption *interruption) {
  for (const SubmissionPtr &submission : unfinished())
    if (!program || submission->program == program)
      finish(submission, interruption);
}

void Timeline::pollAll() {
  std::vector<Lane> behind;
  for (const SubmissionPtr &submission : unfinished())
    if (std::ranges::count(behind, submission->lane) == 0 && !poll(submission))
      behind.push_back(submission->lane);
}

bool Timeline::isFull() const {
  uint64_t staged = 0;
  for (const SubmissionPtr &submission : unfinished_)
    staged += submission->holdings.staging.reservedBytes();
  return unfinished_.size() >= kMostUnfinished || staged >= Staging::kMostBytes;
}

void Timeline::makeRoom(const Interruption *interruption) {
  for (std::unique_lock lock(mutex_); isFull(); lock.lock()) {
    const SubmissionPtr oldest = unfinished_.front();
    lock.unlock();
    finish(oldest, interruption);
  }
}

void Timeline::forget(PooledMemory &memory) {
  auto isThere = [&](const Access &access) { return access.span.meets(memory.span()); };
  std::scoped_lock lock(mutex_);
  for (const SubmissionPtr &submission : unfinished_) {
    if (touches(*submission, memory.span()))
      memory.users.push_back(submission);
    std::erase_if(submission->accesses, isThere);
  }
  std::erase_if(spoiled_, [&](const Spoiled &spoiled) { return isThere(spoiled.access); });
}

void Timeline::keepWhileUsed(Span span, const std::shared_ptr<void> &tensor) {
  std::scoped_lock lock(mutex_);
  for (const SubmissionPtr &submission : unfinished_)
    if (!submission->isMarker && touches(*submission, span))
      submission->holdings.tensors.push_back(tensor);
}

} // namespace rt
