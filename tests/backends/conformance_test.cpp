// What runtime/backend.h promises, checked on one backend's table:
//
//   tests/with-test-gpus backend_conformance BACKEND TEST_GPU_LIBRARY [PLUGIN]

#include "../gpus/control.h"
#include "session.h"

#include <gtest/gtest.h>

#include <dlfcn.h>
#include <optional>
#include <set>
#include <thread>

namespace rt::backends::rocm {
const rt_backend *table();
}
namespace rt::backends::level_zero {
const rt_backend *table();
}

namespace rt::conformance {
namespace {

const rt_backend *backend = nullptr;
void *testGpu = nullptr;

#define TEST_GPU(function) reinterpret_cast<decltype(&function)>(dlsym(testGpu, #function))

int64_t liveObjects() { return TEST_GPU(rt_test_gpu_counter)("live_objects"); }

Numbers sequence(size_t count, int64_t scale = 1, int64_t offset = 0) {
  Numbers numbers(count);
  for (size_t i = 0; i < count; ++i)
    numbers[i] = static_cast<int64_t>(i) * scale + offset;
  return numbers;
}

std::optional<Failure> failureOf(const std::function<void()> &action) {
  try {
    action();
    return std::nullopt;
  } catch (const Failure &failure) {
    return failure;
  }
}

/// Uses every function of the table that takes a device.
void roundTrip(Session &session) {
  rt_backend_queue *queue = session.createQueue();
  int64_t *in = session.upload(queue, sequence(128)), *out = session.allocate(128);
  session.affine(queue, session.kernel("affine"), 2, out, in, -3, int64_t{1} << 40);
  call(backend->copy, queue, RT_COPY_ON_DEVICE, in, out, 128 * 8);
  EXPECT_EQ(session.download(queue, in, 128), sequence(128, -3, int64_t{1} << 40));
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

TEST_F(Backend, DescribesItsDevices) {
  int32_t count = 0;
  call(backend->count_devices, &count);
  EXPECT_EQ(count, 2);
  const rt_backend_device_info &info = session.info;
  EXPECT_STRNE(info.name, "");
  EXPECT_EQ(std::string(info.architecture).find(':'), std::string::npos);
  EXPECT_GT(info.memory_bytes, 0U);
  EXPECT_GE(info.max_workgroup_memory_bytes, 16384U);
  EXPECT_GE(info.max_workgroup_threads, 256U);
  for (int axis = 0; axis < 3; ++axis) {
    EXPECT_GE(info.max_workgroup_size[axis], 64U);
    EXPECT_GE(info.max_workgroup_count[axis], 65535U);
  }
}

TEST_F(Backend, AllocatesAlignedMemory) {
  for (size_t count : {1, 3, 1000, 1 << 20})
    EXPECT_EQ(reinterpret_cast<uintptr_t>(session.allocate(count)) % 64, 0U);
}

TEST_F(Backend, RefusesMoreMemoryThanItHas) {
  auto failure = failureOf([&] { session.allocate(size_t{1} << 50); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code, RT_ERROR_OUT_OF_MEMORY) << failure->what();
  roundTrip(session);
}

TEST_F(Backend, CopiesPartsOfAllocations) {
  int64_t *a = session.upload(queue, sequence(6)), *b = session.upload(queue, Numbers(6, -1));
  call(backend->copy, queue, RT_COPY_ON_DEVICE, b + 1, a + 3, 2 * 8);
  call(backend->copy, queue, RT_COPY_TO_DEVICE, reinterpret_cast<char *>(b + 4) + 1, "\0\0\0", 3);
  EXPECT_EQ(session.download(queue, b, 6), (Numbers{-1, 3, 4, -1, ~int64_t{0xffffff00}, -1}));
  EXPECT_EQ(session.download(queue, a + 4, 2), (Numbers{4, 5}));
}

TEST_F(Backend, PassesPointersIntoAllocations) {
  int64_t *memory = session.upload(queue, sequence(200));
  session.affine(queue, session.kernel("affine"), 1, memory + 101, memory + 3, 2, 1);
  EXPECT_EQ(session.download(queue, memory + 101, 64), sequence(64, 2, 7));
}

TEST_F(Backend, LaunchesThreeDimensionsWithANullPointer) {
  int64_t *out = session.upload(queue, Numbers(4096)), *null = nullptr;
  const rt_kernel_argument arguments[] = {{&null, 8, RT_KERNEL_POINTER},
                                          {&out, 8, RT_KERNEL_POINTER}};
  const rt_launch launch{sizeof(rt_launch), {2, 3, 4}, {4, 2, 3}, arguments, 2};
  call(backend->launch, queue, session.kernel("mark"), &launch);
  Numbers expected(4096);
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] = i / 1024 < 2 && i / 256 % 4 < 3 && i / 4 % 4 < 2 && i % 4 < 3;
  EXPECT_EQ(session.download(queue, out, 4096), expected);
}

TEST_F(Backend, RunsAQueueInOrder) {
  rt_backend_kernel *kernel = session.kernel("affine");
  int64_t *a = session.upload(queue, sequence(64)), *b = session.allocate(64);
  int64_t scale = 1, offset = 0;
  for (int step = 1; step <= 20; ++step) {
    session.affine(queue, kernel, 1, b, a, 2, step);
    call(backend->copy, queue, RT_COPY_ON_DEVICE, a, b, 64 * 8);
    scale *= 2;
    offset = 2 * offset + step;
  }
  EXPECT_EQ(session.download(queue, a, 64), sequence(64, scale, offset));
}

TEST_F(Backend, ShowsFinishedWorkToAnotherQueue) {
  int64_t *memory = session.upload(queue, sequence(9));
  session.wait(queue);
  EXPECT_EQ(session.download(session.createQueue(), memory, 9), sequence(9));
}

TEST_F(Backend, LaunchesOneKernelFromManyThreads) {
  constexpr int kThreads = 8, kSteps = 25;
  rt_backend_kernel *kernel = session.kernel("affine");
  std::vector<int64_t *> buffers(kThreads);
  for (int64_t *&buffer : buffers)
    buffer = session.upload(queue, sequence(64));
  session.wait(queue);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i)
    threads.emplace_back([&, i, own = session.createQueue()] {
      for (int step = 0; step < kSteps; ++step)
        session.affine(own, kernel, 1, buffers[i], buffers[i], 1, i);
      session.wait(own);
    });
  for (std::thread &thread : threads)
    thread.join();
  for (int i = 0; i < kThreads; ++i)
    EXPECT_EQ(session.download(queue, buffers[i], 64), sequence(64, 1, i * kSteps));
}

TEST_F(Backend, UsesTwoDevicesInTurn) {
  Session other(*backend);
  other.open(1);
  rt_backend_queue *otherQueue = other.createQueue();
  int64_t *a = session.upload(queue, sequence(64)), *b = other.upload(otherQueue, sequence(64));
  session.affine(queue, session.kernel("affine"), 1, a, a, 2, 0);
  other.affine(otherQueue, other.kernel("affine"), 1, b, b, 3, 0);
  EXPECT_EQ(session.download(queue, a, 64), sequence(64, 2));
  EXPECT_EQ(other.download(otherQueue, b, 64), sequence(64, 3));
  other.close();
}

TEST_F(Backend, RefusesADamagedImageAndAnUnknownKernel) {
  EXPECT_TRUE(failureOf([&] { session.load(std::string(256, 'x')); }));
  EXPECT_TRUE(failureOf([&] { session.load(session.imageBytes().substr(0, 10)); }));
  EXPECT_TRUE(failureOf([&] { session.kernel("absent"); }));
  roundTrip(session);
}

TEST_F(Backend, ReportsAFailureOfEachVendorCall) {
  Session bystander(*backend);
  bystander.open(1);
  std::set<std::string> failedCalls;
  for (int64_t nth = 1;; ++nth) {
    int64_t live = liveObjects();
    Session victim(*backend);
    TEST_GPU(rt_test_gpu_fail)(nullptr, nth);
    auto failure = failureOf([&] {
      victim.open(1);
      roundTrip(victim);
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
  EXPECT_GE(failedCalls.size(), 10U);
  roundTrip(bystander);
  bystander.close();
}

TEST_F(Backend, LeavesHipsCurrentDeviceAlone) {
  auto getDevice = reinterpret_cast<int (*)(int *)>(dlsym(testGpu, "hipGetDevice"));
  auto setDevice = reinterpret_cast<int (*)(int)>(dlsym(testGpu, "hipSetDevice"));
  if (!getDevice)
    GTEST_SKIP() << "only HIP has a current device";
  setDevice(1);
  roundTrip(session);
  int current = 0;
  getDevice(&current);
  EXPECT_EQ(current, 1);
  setDevice(0);
}

TEST_F(Backend, ReportsAKernelThatLeavesItsMemory) {
  if (std::string(backend->name) != "rocm")
    GTEST_SKIP() << "only the interpreter sees each access";
  int64_t *memory = session.upload(queue, sequence(63));
  session.affine(queue, session.kernel("affine"), 1, memory, memory, 1, 0);
  auto failure = failureOf([&] { session.wait(queue); });
  ASSERT_TRUE(failure);
  EXPECT_STREQ(failure->what(), "hipStreamSynchronize failed with hipErrorIllegalAddress (700)");
}

const rt_backend *tableOf(const std::string &name, const char *plugin) {
  if (!plugin)
    return name == "rocm" ? backends::rocm::table() : backends::level_zero::table();
  void *library = dlopen(plugin, RTLD_NOW);
  void *entry = library ? dlsym(library, "rt_backend_entry") : nullptr;
  return entry ? reinterpret_cast<decltype(&rt_backend_entry)>(entry)() : nullptr;
}

} // namespace
} // namespace rt::conformance

int main(int argc, char **argv) {
  using namespace rt::conformance;
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  const char *present = std::getenv("RT_TEST_GPUS");
  if (argc < 3 || !present) {
    std::puts("usage: tests/with-test-gpus backend_conformance BACKEND TEST_GPU_LIBRARY [PLUGIN]");
    return 2;
  }
  if (std::string(present).find(argv[1]) == std::string::npos)
    return kSkipped; // with-test-gpus has said why
  testGpu = dlopen(argv[2], RTLD_NOW);
  backend = testGpu ? tableOf(argv[1], argv[3]) : nullptr;
  int32_t count = 0;
  rt_backend_message why{};
  if (!backend || backend->count_devices(&count, &why) != RT_OK) {
    std::puts(backend ? why.text : dlerror());
    return 1;
  }
  return RUN_ALL_TESTS();
}
