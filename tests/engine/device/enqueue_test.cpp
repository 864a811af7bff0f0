// Asynchronous calls. The mock runs work only when it is waited for, so missing order gives wrong
// numbers, and an interruptible wait never ends by itself.
#include "fixture.h"
#include "runtime/host.h"
#include "support/dlpack.h"

namespace {

using libruntime::Function;
using libruntime::Options;
using libruntime::Pending;

const std::string kNegative = "k.mlir:1:1: -7 is negative";
const std::string kInherited = "the call that wrote this input failed: " + kNegative;

/// A stream that the host has made.
class HostStream {
public:
  HostStream() { mock().table.create_queue(nullptr, &queue_, &why_); }
  HostStream(const HostStream &) = delete;
  ~HostStream() { mock().table.destroy_queue(queue_, &why_); }

  Options options() const {
    return {{"stream", std::to_string(reinterpret_cast<uintptr_t>(queue_))}};
  }
  void copy(int *to, const int *from, size_t count) {
    mock().table.copy(queue_, RT_COPY_ON_DEVICE, to, from, count * sizeof(int), &why_);
  }
  void wait() { mock().table.wait(queue_, &why_); }

private:
  rt_backend_queue *queue_ = nullptr;
  rt_backend_message why_{};
};

/// Another library's vector on the device.
struct Foreign {
  explicit Foreign(Ints given, int32_t index = 0)
      : elements(std::move(given)), size(std::ssize(elements)) {
    auto count = [](rt::dlpack::ManagedTensor *self) { ++*static_cast<int *>(self->manager); };
    tensor = {rt::dlpack::kVersion,
              &deletions,
              count,
              0,
              {elements.data(),
               {MOCK_DLPACK_TYPE, index},
               1,
               rt::dlpack::dataTypeOf(RT_I32),
               &size,
               nullptr,
               0}};
  }

  Ints elements;
  int64_t size;
  int deletions = 0;
  rt::dlpack::ManagedTensor tensor{};
};

rt::dlpack::ManagedTensor *share(Value value, const Options &options) {
  return std::move(value).toDlpack(options);
}

rt_code codeOf(const std::function<void()> &body) {
  return static_cast<rt_code>(std::strtol(failureOf(body).c_str(), nullptr, 10));
}

class Enqueue : public DeviceTest {
protected:
  void SetUp() override { mock().table.struct_size = sizeof(rt_backend); }
  void TearDown() override {
    DeviceTest::TearDown();
    mock().table.struct_size = offsetof(rt_backend, create_event);
    mock().pollsRunWork = 0;
  }

  /// `x + 3`, into `out` if that is given.
  static Pending plusThree(const Function &f, const Value &x, const Options &options = {},
                           Value out = {}) {
    std::array args{entry<addThree>(), x.borrow()};
    Pending pending = f.enqueueCall(args.data(), 2, &out, 1, options);
    pending.results.push_back(std::move(out));
    return pending;
  }
  Value import(Foreign &foreign) { return context_->fromDlpack(&foreign.tensor); }
};

TEST_F(Enqueue, AChainWaitsOnce) {
  auto f = load({kTensor}, true);
  Pending pending = plusThree(f, upload({1, 2}));
  for (int i = 0; i < 9; ++i)
    pending = plusThree(f, pending.results[0]);
  EXPECT_FALSE(pending.done());
  EXPECT_EQ(mock().waits, 0);
  pending.wait();
  EXPECT_EQ(mock().waits, 1);
  EXPECT_TRUE(pending.done());
  EXPECT_EQ(elementsOf(pending.results[0]), (Ints{31, 32}));
}

TEST_F(Enqueue, PollingEnds) {
  Pending pending = plusThree(load({kTensor}, true), upload({1}));
  mock().pollsRunWork = 1;
  while (!pending.done()) {
  }
  EXPECT_EQ(mock().waits, 0);
  EXPECT_EQ(*pending.results[0].data<int>(), 4);
}

TEST_F(Enqueue, HostArgumentsAreFreeAtOnce) {
  auto f = load({kTensor}, true);
  Ints x(3'000'000, 5); // more than one piece
  x.back() = 9;
  Pending pending = plusThree(f, viewOf(x));
  std::ranges::fill(x, -1);
  EXPECT_EQ(mock().waits, 0);
  Ints expected(x.size(), 8);
  expected.back() = 12;
  EXPECT_TRUE(elementsOf(pending.results[0]) == expected);
}

TEST_F(Enqueue, PendingHostArgumentsAreBounded) {
  auto f = load({kTensor, kWritten}, false);
  Ints x(size_t{16} << 20, 1); // 64 MiB, of which the kernel reads one element
  Value y = upload({0});
  for (int i = 0; i < 4; ++i)
    f.enqueue(entry<firstToSecond>(), viewOf(x), y);
  EXPECT_EQ(mock().waits, 0);
  f.enqueue(entry<firstToSecond>(), viewOf(x), y);
  EXPECT_EQ(mock().waits, 1);
  EXPECT_EQ(elementsOf(y), Ints{2});
}

TEST_F(Enqueue, WhatTheHostGetsBackIsThereAtOnce) {
  Ints y(2);
  EXPECT_TRUE(plusThree(load({kTensor}, true), upload({1, 2}), {}, viewOf(y)).done());
  EXPECT_EQ(y, (Ints{4, 5}));
  load({0, kWritten}, false).enqueue(entry<firstToSecond>(), upload({7, 8}), viewOf(y));
  EXPECT_EQ(y, (Ints{8, 9}));
}

TEST_F(Enqueue, CallsAndCopiesKeepTheirOrderAcrossStreams) {
  HostStream one, two;
  auto f = load({kTensor}, true);
  Value x = upload({1, 2}), ten = upload({10, 10});
  Pending reads = plusThree(f, x, one.options());
  Pending overwrites = plusThree(f, ten, two.options(), x.borrow());
  Pending readsAgain = plusThree(f, x);
  EXPECT_EQ(mock().waits, 0);
  Ints zeros(2);
  viewOf(zeros).copyTo(x);
  EXPECT_EQ(elementsOf(f(entry<addThree>(), readsAgain.results[0])[0]), (Ints{19, 19}));
  EXPECT_EQ(elementsOf(reads.results[0]), (Ints{4, 5}));
  EXPECT_EQ(elementsOf(x), zeros);
}

TEST_F(Enqueue, AViewIsOrderedByItsAddresses) {
  HostStream stream;
  auto f = load({kTensor}, true);
  Pending whole = plusThree(f, upload({1, 2, 3}), stream.options());
  Value part = Value::view(whole.results[0].data<int>() + 1, {2});
  part.get().device = whole.results[0].device();
  EXPECT_EQ(elementsOf(plusThree(f, part).results[0]), (Ints{8, 9}));
}

TEST_F(Enqueue, TheHostsStreamOrdersItsOwnWorkWithOurs) {
  HostStream stream;
  auto f = load({kTensor}, true);
  Value x = upload({0, 0});
  Ints before{1, 2}, after(2);
  stream.copy(x.data<int>(), before.data(), 2);
  Pending pending = plusThree(f, x, stream.options());
  stream.copy(after.data(), pending.results[0].data<int>(), 2);
  stream.wait();
  EXPECT_EQ(after, (Ints{4, 5}));
  EXPECT_TRUE(pending.done());
}

TEST_F(Enqueue, MemoryInUseGoesToNoOtherQueue) {
  HostStream stream;
  auto f = load({kTensor}, true);
  Pending slow = plusThree(f, upload({1, 2}), stream.options());
  Value other = upload({50, 60}); // would get the released argument, or a temporary
  Pending quick = plusThree(f, other);
  quick.wait();
  EXPECT_FALSE(slow.done());
  EXPECT_EQ(elementsOf(slow.results[0]), (Ints{4, 5}));
  EXPECT_EQ(elementsOf(quick.results[0]), (Ints{53, 63}));
  EXPECT_EQ(elementsOf(other), (Ints{50, 60}));
}

TEST_F(Enqueue, ASteadyLoopAllocatesNothing) {
  HostStream stream;
  auto f = load({kTensor}, true);
  for (const Options &options : {Options(), stream.options()}) {
    Pending pending = plusThree(f, upload({0}), options);
    // Past the most that may be pending, so the host has to wait on the way.
    for (int i = 1; i < 600; ++i) {
      if (i == 300)
        resetCounts();
      pending = plusThree(f, pending.results[0], options);
    }
    EXPECT_EQ(mock().allocations, 0);
    EXPECT_EQ(elementsOf(pending.results[0]), Ints{1800});
  }
}

TEST_F(Enqueue, ThingsMayEndInAnyOrder) {
  std::array order{0, 1, 2, 3};
  do {
    context_.emplace(Options{{"backends", MOCK_BACKEND}});
    std::optional<Function> f = load({kTensor}, true);
    Value x = upload({1, 2}), y;
    std::array args{entry<addThree>().get(), x.borrow().get()};
    rt_pending *pending = nullptr;
    libruntime::check(rt_enqueue(f->get(), args.data(), 2, &y.get(), 1, nullptr, &pending));
    std::array<std::function<void()>, 4> ends{[&] { context_.reset(); }, [&] { f.reset(); },
                                              [&] { x = Value(); },
                                              [&] { rt_pending_destroy(pending); }};
    for (int end : order) {
      if (end == 3 && !f)
        libruntime::check(rt_pending_wait(pending, nullptr));
      ends[end]();
    }
    EXPECT_EQ(elementsOf(y), (Ints{4, 5}));
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Enqueue, AFailedCheckArrivesAtEveryWaitThatNeedsIt) {
  auto f = load({kTensor}, true);
  Value bad = upload({1, -7}), good = upload({1, 2});
  Pending failing = plusThree(f, bad);
  Pending dependent = plusThree(f, failing.results[0]);
  Pending unrelated = plusThree(f, good);
  unrelated.wait();
  EXPECT_FAILURE(dependent.wait(), RT_ERROR_CHECK, kInherited);
  EXPECT_FAILURE(failing.wait(), RT_ERROR_CHECK, kNegative);
  EXPECT_FAILURE(failing.done(), RT_ERROR_CHECK, kNegative);
  EXPECT_FAILURE(elementsOf(dependent.results[0]), RT_ERROR_CHECK, kInherited);
  EXPECT_FAILURE(f(entry<addThree>(), failing.results[0]), RT_ERROR_CHECK, kInherited);
  EXPECT_FAILURE(failing.results[0].borrow().toDlpack(), RT_ERROR_CHECK, kInherited);
  Pending late = plusThree(f, failing.results[0]);
  EXPECT_FAILURE(late.wait(), RT_ERROR_CHECK, kInherited);

  good.copyTo(failing.results[0]);
  EXPECT_EQ(elementsOf(failing.results[0]), (Ints{1, 2}));
  dependent = plusThree(f, good); // frees a spoiled result, for the next to reuse
  EXPECT_EQ(elementsOf(plusThree(f, unrelated.results[0]).results[0]), (Ints{7, 8}));
}

TEST_F(Enqueue, ADroppedFailureIsReportedOnceForASuppliedBuffer) {
  auto f = load({kTensor}, true);
  Value out = upload({0});
  plusThree(f, upload({-7}), {}, out.borrow());
  EXPECT_FAILURE(elementsOf(out), RT_ERROR_CHECK, kInherited);
  EXPECT_EQ(elementsOf(out), Ints{0});
}

TEST_F(Enqueue, AWaitCanTimeOutAndBeTakenUpAgain) {
  auto f = load({kTensor}, true);
  Pending pending = plusThree(f, upload({1}), {{"timeout_ms", "200"}});
  EXPECT_EQ(codeOf([&] { pending.wait(); }), RT_ERROR_CANCELLED);
  EXPECT_EQ(codeOf([&] { pending.wait({{"timeout_ms", "1"}}); }), RT_ERROR_CANCELLED);
  Ints y(1);
  EXPECT_EQ(codeOf([&] { pending.results[0].copyTo(viewOf(y), {{"timeout_ms", "1"}}); }),
            RT_ERROR_CANCELLED);
  pending.wait({{"timeout_ms", "0"}});
  EXPECT_EQ(y, Ints{0});
  EXPECT_EQ(elementsOf(pending.results[0]), Ints{4});
}

TEST_F(Enqueue, ACancelledCallLeavesTheHostsMemoryAlone) {
  auto f = load({0, kWritten}, false);
  Options options{{"threads", "1"}};
  auto onceWaiting = [](void *) -> int { return mock().uploads != 0; };
  libruntime::check(rt_options_cancel_when(options.getMutable(), onceWaiting, nullptr));
  Ints x{1, 2}, y{0, 0};
  std::array args{entry<firstToSecond>(), viewOf(x), viewOf(y)};
  EXPECT_EQ(codeOf([&] { f.call(args.data(), 3, nullptr, 0, options); }), RT_ERROR_CANCELLED);
  EXPECT_EQ(mock().waits, 0);
  Ints z(2);
  f(entry<firstToSecond>(), viewOf(x), viewOf(z));
  EXPECT_EQ(z, (Ints{2, 3}));
  f = load({}, false); // the end of a module waits for its kernels
  EXPECT_EQ(y, (Ints{0, 0}));

  mock().pollsRunWork = 1;
  load({0, kWritten}, false).call(args.data(), 3, nullptr, 0, {{"timeout_ms", "600000"}});
  EXPECT_EQ(y, (Ints{2, 3}));
}

void timedTwice(Code &code) {
  int64_t timer = code.frame->services->startTimer(code.frame);
  Vector x = code.increment(code.argument(0), code.allocate(1));
  code.give(code.increment(x, x));
  code.frame->services->stopTimer(code.frame, timer, 0, "twice", "", 0, 0);
}

TEST_F(Enqueue, TheProfileGoesByTheDevicesClock) {
  libruntime::Module module = context_->load(artifactOf({kTensor}, true), {{"device", "mock:0"}});
  Value x = upload({1});
  Pending pending = module["f"].enqueue(entry<timedTwice>(), x);
  EXPECT_EQ(mock().waits, 0);
  pending.wait();
  module["f"](entry<timedTwice>(), x);
  std::vector<rt_profile_entry> entries = module.takeProfile();
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].calls, 2U);
  EXPECT_EQ(entries[0].seconds, 4);
}

TEST_F(Enqueue, AnotherLibrarysTensorIsUsedOnItsDefaultStream) {
  auto f = load({kTensor}, true);
  Foreign foreign({0, 0});
  Ints written{1, 2};
  rt_backend_message why;
  mock().table.copy(mock().defaultStream, RT_COPY_ON_DEVICE, foreign.elements.data(),
                    written.data(), 8, &why);
  Pending pending = plusThree(f, import(foreign));
  EXPECT_EQ(foreign.deletions, 0);
  pending.wait();
  EXPECT_EQ(foreign.deletions, 1);
  EXPECT_EQ(elementsOf(pending.results[0]), (Ints{4, 5}));
}

TEST_F(Enqueue, ATensorThatDoesNotFitIsRefused) {
  Foreign elsewhere({1}, 1), nowhere({1}, 2), here({1});
  EXPECT_FAILURE(plusThree(load({kTensor}, true), import(elsewhere)), RT_ERROR_INVALID_ARGUMENT,
                 "@f argument 1: expected a value on the host or the device mock:0, got one on the "
                 "device mock:1");
  EXPECT_FAILURE(
      import(nowhere), RT_ERROR_INVALID_ARGUMENT,
      "cannot take the DLPack tensor: there is no device 'mock:2'; its backend has mock:0, mock:1");
  EXPECT_EQ(
      codeOf([&] { load({RT_PARAMETER_CONSUMED}, true)(entry<freeArgument>(), import(here)); }),
      RT_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ((Ints{elsewhere.deletions, nowhere.deletions, here.deletions}), (Ints{1, 0, 1}));
}

TEST_F(Enqueue, AnExportedTensorIsReadyOnTheConsumersStream) {
  HostStream stream;
  auto f = load({kTensor}, true);
  rt::dlpack::ManagedTensor *tensor =
      share(std::move(plusThree(f, upload({1, 2})).results[0]), stream.options());
  EXPECT_EQ(mock().waits, 0);
  EXPECT_EQ(tensor->tensor.device.type, MOCK_DLPACK_TYPE);
  Ints seen(2);
  stream.copy(seen.data(), static_cast<int *>(tensor->tensor.data), 2);
  stream.wait();
  EXPECT_EQ(seen, (Ints{4, 5}));
  tensor->deleter(tensor);
}

TEST_F(Enqueue, ReturnedMemoryIsNotReusedUnderItsConsumer) {
  auto f = load({kTensor}, true);
  rt::dlpack::ManagedTensor *tensor = share(std::move(plusThree(f, upload({1, 2})).results[0]), {});
  EXPECT_EQ(*static_cast<int *>(tensor->tensor.data), 4);
  Ints seen(2);
  rt_backend_message why;
  mock().table.copy(mock().defaultStream, RT_COPY_ON_DEVICE, seen.data(), tensor->tensor.data, 8,
                    &why);
  tensor->deleter(tensor);
  std::array<Value, 8> others;
  for (Value &other : others)
    other = upload({0, 0});
  mock().table.wait(mock().defaultStream, &why);
  EXPECT_EQ(seen, (Ints{4, 5}));
}

TEST_F(Enqueue, HalfOfTheEventsIsNoTable) {
  auto *poll = std::exchange(mock().table.poll_event, nullptr);
  std::string failure = failureOf([] { libruntime::Context({{"backends", MOCK_BACKEND}}); });
  mock().table.poll_event = poll;
  EXPECT_TRUE(failure.ends_with("its table has no 'poll_event'")) << failure;
}

TEST_F(Enqueue, EachCallOfTheBackendMayFail) {
  HostStream stream;
  const int streamsOwn = mock().live;
  auto work = [&] {
    auto f = load({kTensor}, true);
    Ints x{1};
    Pending first = f.enqueue(entry<timedTwice>(), viewOf(x));
    Pending second = plusThree(f, first.results[0], stream.options());
    Pending third = plusThree(f, second.results[0]);
    rt::dlpack::ManagedTensor *tensor = share(third.results[0].borrow(), stream.options());
    tensor->deleter(tensor);
    third.wait();
    mock().pollsRunWork = 1;
    third.results[0].copyTo(viewOf(x), {{"timeout_ms", "600000"}});
    EXPECT_EQ(x, Ints{9});
  };
  int failures = 0;
  for (int call = 1;; ++call) {
    context_.emplace(Options{{"backends", MOCK_BACKEND}});
    mock().pollsRunWork = 0;
    mock().failIn = call;
    std::string failure = failureOf(work);
    if (std::exchange(mock().failIn, 0) > 0)
      break;
    failures += failure != "no error";
    EXPECT_TRUE(failure == "no error" || failure.find("injected into") != std::string::npos)
        << failure;
    work();
    context_.reset();
    EXPECT_EQ(mock().live, streamsOwn) << failure;
  }
  EXPECT_GT(failures, 50);
  context_.reset();
}

} // namespace
