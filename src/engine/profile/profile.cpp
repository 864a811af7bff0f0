#include "engine/profile/profile.h"

#include "engine/call/frame.h"

#include <chrono>

namespace rt {

int64_t nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Profile &profileOf(const Module &module) {
  return module.deviceProgram() ? module.deviceProgram()->profile() : module.profile();
}

void Profile::add(int64_t number, const rt_profile_entry &sample) {
  std::scoped_lock lock(mutex_);
  auto [known, isNew] = entries_.try_emplace(number, sample);
  if (isNew)
    return;
  rt_profile_entry &entry = known->second;
  entry.calls += sample.calls;
  entry.seconds += sample.seconds;
  entry.flops += sample.flops;
  entry.bytes += sample.bytes;
}

std::vector<rt_profile_entry> Profile::take() {
  std::scoped_lock lock(mutex_);
  std::vector<rt_profile_entry> taken;
  taken.reserve(entries_.size());
  for (const auto &[number, entry] : entries_)
    taken.push_back(entry);
  entries_.clear();
  return taken;
}

int64_t startTimer(abi::Frame *) { return nanosecondsNow(); }

abi::Status stopTimer(abi::Frame *abiFrame, int64_t start, int64_t number, const char *name,
                      const char *location, int64_t flops, int64_t bytes) {
  double seconds = static_cast<double>(nanosecondsNow() - start) * 1e-9;
  auto &frame = *static_cast<Frame *>(abiFrame);
  try {
    profileOf(*frame.call.function.module)
        .add(number,
             {name, location, 1, seconds, static_cast<double>(flops), static_cast<double>(bytes)});
    return RT_OK;
  } catch (const std::exception &) {
    return frame.failWithCurrentException();
  }
}

} // namespace rt
