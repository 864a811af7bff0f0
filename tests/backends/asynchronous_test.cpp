// What runtime/backend.h promises of the entries that asynchronous calls use.
#include "backends/suite.h"

#include <algorithm>
#include <thread>

namespace rt::conformance {
namespace {

void pollUntilReached(rt_backend_event *event) {
  for (int32_t reached = 0; !reached; std::this_thread::yield())
    call(backend->poll_event, event, &reached);
}

/// As the engine does for two calls that it does not wait for. It uses every optional entry that
/// needs no stream of the host's making.
void chainTwoCalls(Session &session) {
  rt_backend_queue *first = session.createQueue();
  rt_backend_queue *second =
      backend->dlpack_device_type ? session.adoptQueue(nullptr) : session.createQueue();
  rt_backend_kernel *kernel = session.kernel("affine");
  int64_t *host = session.allocatePinned(64), *memory = session.allocate(64);
  std::ranges::copy(sequence(64), host);

  call(backend->copy, first, RT_COPY_TO_DEVICE, memory, host, 64 * 8);
  rt_backend_event *start = session.mark(first, /*timed=*/true);
  session.affine(first, kernel, 1, memory, memory, 2, 0);
  rt_backend_event *middle = session.mark(first, /*timed=*/true);
  call(backend->order_after, second, middle);
  session.affine(second, kernel, 1, memory, memory, 1, 5);
  call(backend->copy, second, RT_COPY_TO_HOST, host, memory, 64 * 8);
  rt_backend_event *end = session.mark(second);
  call(backend->wait_event, end);
  EXPECT_EQ(Numbers(host, host + 64), sequence(64, 2, 5));

  pollUntilReached(middle);
  if (double seconds = 0; backend->seconds_between)
    call(backend->seconds_between, start, middle, &seconds);
  call(backend->record_event, first, end);
}

class Asynchronous : public Backend {
protected:
  void SetUp() override {
    Backend::SetUp();
    if (!backend->create_event)
      GTEST_SKIP() << "the backend has no events";
  }

  /// Adds `amount` to 64 numbers, and copies them to `host`.
  void add(rt_backend_queue *on, int64_t amount) {
    if (!kernel_) {
      kernel_ = session.kernel("affine");
      host_ = session.allocatePinned(64);
      memory_ = session.upload(on, sequence(64));
    }
    session.affine(on, kernel_, 1, memory_, memory_, 1, amount);
    call(backend->copy, on, RT_COPY_TO_HOST, host_, memory_, 64 * 8);
  }
  Numbers onHost() const { return {host_, host_ + 64}; }

private:
  rt_backend_kernel *kernel_ = nullptr;
  int64_t *host_ = nullptr, *memory_ = nullptr;
};

TEST_F(Asynchronous, ChainsTwoQueuesWithoutTheHost) { chainTwoCalls(session); }

TEST_F(Asynchronous, PollingAloneGetsTheWorkDone) {
  add(queue, 7);
  rt_backend_event *event = session.mark(queue);
  pollUntilReached(event);
  EXPECT_EQ(onHost(), sequence(64, 1, 7));
  int32_t reached = 0;
  call(backend->poll_event, event, &reached);
  EXPECT_EQ(reached, 1);
}

TEST_F(Asynchronous, AnEventServesAgain) {
  rt_backend_event *event = session.mark(queue);
  call(backend->wait_event, event);
  for (int step = 1; step <= 10; ++step) {
    add(queue, 1);
    call(backend->record_event, queue, event);
    call(backend->wait_event, event);
    ASSERT_EQ(onHost(), sequence(64, 1, step));
  }
}

TEST_F(Asynchronous, QueuesTakeTurns) {
  rt_backend_queue *queues[] = {queue, session.createQueue(), session.createQueue()};
  rt_backend_event *latest = session.mark(queue);
  for (int step = 1; step <= 20; ++step) {
    call(backend->order_after, queues[step % 3], latest);
    add(queues[step % 3], step);
    latest = session.mark(queues[step % 3]);
  }
  call(backend->wait_event, latest);
  EXPECT_EQ(onHost(), sequence(64, 1, 210));
}

TEST_F(Asynchronous, AQueuesWaitCoversTheWorkBeforeAnEvent) {
  add(queue, 3);
  session.mark(queue);
  session.wait(queue);
  EXPECT_EQ(onHost(), sequence(64, 1, 3));
}

TEST_F(Asynchronous, AnEventOutlivesItsQueue) {
  rt_backend_queue *brief = nullptr;
  call(backend->create_queue, session.device, &brief);
  add(brief, 1);
  rt_backend_event *event = session.mark(brief);
  call(backend->wait_event, event);
  call(backend->destroy_queue, brief);
  pollUntilReached(event);
  call(backend->order_after, queue, event);
  add(queue, 1);
  session.wait(queue);
  EXPECT_EQ(onHost(), sequence(64, 1, 2));
}

TEST_F(Asynchronous, ManyThreadsWaitForOneEvent) {
  add(queue, 9);
  rt_backend_event *event = session.mark(queue);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([&, i] {
      i % 2 ? pollUntilReached(event) : call(backend->wait_event, event);
      EXPECT_EQ(onHost(), sequence(64, 1, 9));
    });
}

TEST_F(Asynchronous, TheDevicesClockAddsUp) {
  if (!backend->seconds_between)
    GTEST_SKIP() << "the backend has no clock";
  std::vector<rt_backend_event *> events;
  for (int i = 0; i < 3; ++i) {
    add(queue, 1);
    events.push_back(session.mark(queue, /*timed=*/true));
  }
  session.wait(queue);
  auto between = [&](int start, int end) {
    double seconds = 0;
    call(backend->seconds_between, events[start], events[end], &seconds);
    return seconds;
  };
  EXPECT_GT(between(0, 1), 0);
  EXPECT_NEAR(between(0, 1) + between(1, 2), between(0, 2), 1e-5);
}

TEST_F(Asynchronous, ABackendThatSharesTensorsHasADefaultStream) {
  if (!backend->dlpack_device_type)
    GTEST_SKIP() << "the backend shares no tensors";
  rt_backend_queue *one = session.adoptQueue(nullptr), *same = session.adoptQueue(nullptr);
  add(one, 1);
  add(same, 2);
  session.wait(same);
  EXPECT_EQ(onHost(), sequence(64, 1, 3));
}

TEST_F(Asynchronous, ReportsAFailureOfEachVendorCall) {
  if (!testGpu)
    GTEST_SKIP() << "a real driver does not fail on demand";
  EXPECT_GE(failEachVendorCall(chainTwoCalls).size(), 17U);
}

} // namespace
} // namespace rt::conformance
