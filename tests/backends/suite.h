// What the conformance suite's files share.
#pragma once

#include "backends/session.h"
#include "gpus/control.h"

#include <gtest/gtest.h>

#include <dlfcn.h>
#include <optional>
#include <set>

namespace rt::conformance {

/// With null for the entries that it lacks.
inline const rt_backend *backend = nullptr;
/// The stand-in's library. Null on a real driver.
inline void *testGpu = nullptr;
inline int32_t deviceCount = 0;

#define TEST_GPU(function) reinterpret_cast<decltype(&function)>(dlsym(testGpu, #function))

inline bool isBackend(std::string_view name) { return backend->name == name; }
inline int64_t liveObjects() { return testGpu ? TEST_GPU(rt_test_gpu_counter)("live_objects") : 0; }

inline Numbers sequence(size_t count, int64_t scale = 1, int64_t offset = 0) {
  Numbers numbers(count);
  for (size_t i = 0; i < count; ++i)
    numbers[i] = static_cast<int64_t>(i) * scale + offset;
  return numbers;
}

inline std::optional<Failure> failureOf(const std::function<void()> &action) {
  try {
    action();
    return std::nullopt;
  } catch (const Failure &failure) {
    return failure;
  }
}

/// Uses every required function that takes a device.
inline void roundTrip(Session &session) {
  rt_backend_queue *queue = session.createQueue();
  int64_t *in = session.upload(queue, sequence(128)), *out = session.allocate(128);
  session.affine(queue, session.kernel("affine"), 2, out, in, -3, int64_t{1} << 40);
  call(backend->copy, queue, RT_COPY_ON_DEVICE, in, out, 128 * 8);
  EXPECT_EQ(session.download(queue, in, 128), sequence(128, -3, int64_t{1} << 40));
}

/// Runs `work` on the second device once for each vendor call that it makes, with that call
/// failing. Returns the names of those calls.
inline std::set<std::string> failEachVendorCall(const std::function<void(Session &)> &work) {
  Session bystander(*backend);
  bystander.open(1);
  std::set<std::string> failedCalls;
  for (int64_t nth = 1;; ++nth) {
    int64_t live = liveObjects();
    Session victim(*backend);
    TEST_GPU(rt_test_gpu_fail)(nullptr, nth);
    auto failure = failureOf([&] {
      victim.open(1);
      work(victim);
    });
    auto failureToClose = failureOf([&] { victim.close(); });
    const char *failed = TEST_GPU(rt_test_gpu_failed)();
    std::string name = failed ? failed : "";
    TEST_GPU(rt_test_gpu_fail)(nullptr, 0);
    if (name.empty()) {
      EXPECT_FALSE(failure || failureToClose);
      break;
    }
    SCOPED_TRACE("call " + std::to_string(nth) + ", " + name);
    failedCalls.insert(name);
    std::string message = failure ? failure->what() : failureToClose ? failureToClose->what() : "";
    EXPECT_NE(message.find(name), std::string::npos) << message;
    EXPECT_EQ(liveObjects(), live);
    rt_backend_queue *own = bystander.createQueue();
    EXPECT_EQ(bystander.download(own, bystander.upload(own, {nth}), 1), Numbers{nth});
    // A failure to restore HIP's current device would change which calls the next round makes.
    if (auto setDevice = reinterpret_cast<int (*)(int)>(dlsym(testGpu, "hipSetDevice")))
      setDevice(0);
  }
  roundTrip(bystander);
  bystander.close();
  return failedCalls;
}

class Backend : public testing::Test {
protected:
  void SetUp() override {
    liveBefore_ = liveObjects();
    session.open(0);
    queue = session.createQueue();
  }
  void TearDown() override {
    session.close();
    EXPECT_EQ(liveObjects(), liveBefore_);
  }

  Session session{*backend};
  rt_backend_queue *queue = nullptr;

private:
  int64_t liveBefore_ = 0;
};

} // namespace rt::conformance
