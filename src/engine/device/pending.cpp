#include "engine/device/pending.h"

#include "engine/call/call.h"
#include "engine/call/interruption.h"
#include "engine/device/open_device.h"

namespace rt {
namespace {

/// From `enqueue` to `claim`, across the steps that all calls have in common.
constinit thread_local Pending *unclaimed = nullptr;

} // namespace

std::unique_ptr<Pending> Pending::enqueue(const Function &function, std::span<rt_value> args,
                                          std::span<rt_value> results,
                                          const Configuration *options) {
  auto pending = std::make_unique<Pending>();
  // The host takes sparse results apart, and ranks agree on a call's outcome, before it returns.
  if (function.onDevice && !function.sparse && function.info->mpiUse == MpiUse::None)
    unclaimed = pending.get();
  try {
    callChecked(function, args, results, options);
  } catch (...) {
    claim();
    throw;
  }
  return pending;
}

Pending *Pending::claim() { return std::exchange(unclaimed, nullptr); }

bool Pending::poll() const {
  if (!submission)
    return true;
  if (!submission->done && !device->open().timeline.poll(submission))
    return false;
  submission->throwFailure();
  return true;
}

void Pending::wait(const Configuration *options) const {
  if (!submission)
    return;
  if (!submission->done) {
    CallLimits own = limits;
    if (options)
      options->applyTo(own);
    const Interruption interruption(own);
    Timeline &timeline = device->open().timeline;
    timeline.finish(submission, &interruption);
    timeline.pollAll();
  }
  submission->throwFailure();
}

} // namespace rt
