#pragma once

#include "engine/device/submission.h"

namespace rt {

/// A device's unfinished submissions. It goes by addresses, so views and other libraries' tensors
/// are ordered like results. No thread watches the device: a submission is done, and lets go of
/// its holdings, when some caller sees its event reached. Any thread may use it.
class Timeline {
public:
  struct Conflicts {
    /// What must run first, the latest first.
    std::vector<SubmissionPtr> earlier;
    /// What has written, or will write, the bytes that are read.
    std::vector<SubmissionPtr> causes;
  };

  explicit Timeline(EventPool &events) : events_(events) {}

  Conflicts conflictsOf(std::span<const Access> accesses);
  /// Null once it is done.
  Event endOf(const Submission &submission);
  /// It must have been ordered after its conflicts.
  void add(const SubmissionPtr &submission);
  /// Forgets the failures whose garbage these accesses have replaced.
  void mend(std::span<const Access> accesses);
  /// For a failure that a queue has reported, which may be that of any work on it.
  void failLane(Lane lane, const Error &error);

  // These note a failure in the submission, and throw only when they are interrupted.

  bool poll(const SubmissionPtr &submission);
  void finish(const SubmissionPtr &submission, const Interruption *interruption = nullptr);
  /// Of one program, or with null, of all.
  void finishAll(const DeviceProgram *program, const Interruption *interruption = nullptr);
  /// Sees what is done by now.
  void pollAll();
  /// Waits if too much is unfinished, which bounds what a host that never waits can pile up.
  void makeRoom(const Interruption *interruption);

  /// For memory of ours that is being freed: adds the work that still uses it to its `users`.
  void forget(PooledMemory &memory);
  /// Keeps `tensor` until the calls that use `span` are done.
  void keepWhileUsed(Span span, const std::shared_ptr<void> &tensor);

private:
  /// What failed work was to write.
  struct Spoiled {
    Access access;
    SubmissionPtr by;
  };

  std::vector<SubmissionPtr> unfinished();
  bool isFull() const;
  void mendLocked(std::span<const Access> accesses);
  void retire(const SubmissionPtr &submission, const Error *deviceFailure);

  EventPool &events_;
  std::mutex mutex_;
  /// The oldest first.
  std::vector<SubmissionPtr> unfinished_;
  std::vector<Spoiled> spoiled_;
};

} // namespace rt
