// The counters of a module that was compiled with the `profile` option.
#pragma once

#include "artifact/abi.h"
#include "runtime/runtime.h"

#include <map>
#include <mutex>
#include <vector>

namespace rt {

class Module;

int64_t nanosecondsNow();

class Profile {
public:
  /// Adds to the timer of that number. The strings must live as long as the module.
  void add(int64_t number, const rt_profile_entry &sample);
  /// In the program's order. The counts then start again.
  std::vector<rt_profile_entry> take();

private:
  std::mutex mutex_;
  std::map<int64_t, rt_profile_entry> entries_;
};

Profile &profileOf(const Module &module);

/// For abi::Services, by the host's clock.
int64_t startTimer(abi::Frame *frame);
abi::Status stopTimer(abi::Frame *frame, int64_t start, int64_t number, const char *name,
                      const char *location, int64_t flops, int64_t bytes);

} // namespace rt
