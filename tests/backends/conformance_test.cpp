// What runtime/backend.h promises of the entries that every backend has.
#include "backends/suite.h"

#include <thread>

namespace rt::conformance {
namespace {

TEST_F(Backend, DescribesItsDevices) {
  EXPECT_GE(deviceCount, testGpu ? 2 : 1);
  const rt_backend_device_info &info = session.info;
  EXPECT_STRNE(info.description, "");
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
  if (deviceCount < 2)
    GTEST_SKIP() << "there is one device";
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
  if (!testGpu)
    GTEST_SKIP() << "a real driver does not fail on demand";
  EXPECT_GE(failEachVendorCall(roundTrip).size(), 10U);
}

} // namespace
} // namespace rt::conformance
