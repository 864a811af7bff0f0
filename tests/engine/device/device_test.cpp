#include "fixture.h"

namespace {

void hostInBetween(Code &code) {
  std::array<int, 2> local{};
  Vector stack = code.increment(code.argument(0), {nullptr, local.data(), 0, 2, 1});
  Vector block = code.increment(stack, code.allocate(2));
  code.use(block, HostUse::Write);
  block.aligned[1] *= 10;
  code.use(code.argument(0), HostUse::Write);
  code.argument(0).aligned[0] += 100;
  code.give(code.increment(block, block));
}

void tooManyThreads(Code &code) {
  code.shape = {1, 1, 1, 16, 8, 1};
  addThree(code);
}

TEST_F(DeviceTest, IntermediatesStayOnTheDevice) {
  auto f = load({kTensor}, true);
  Ints x{1, 2, 3};
  f(entry<addThree>(), viewOf(x));
  int live = mock().live;
  resetCounts();
  auto y = f(entry<addThree>(), viewOf(x));
  EXPECT_EQ(counts(), (Ints{1, 2, 1}));
  EXPECT_EQ(mock().live, live);
  EXPECT_EQ(y[0].device(), nullptr);
  EXPECT_EQ(elementsOf(y[0]), (Ints{4, 5, 6}));
}

void fromConstants(Code &code) { code.give(code.increment(code.constants, code.allocate(1))); }

TEST_F(DeviceTest, ConstantsAreUploadedOnce) {
  auto f = load({}, true);
  f(entry<fromConstants>());
  resetCounts();
  EXPECT_EQ(elementsOf(f(entry<fromConstants>())[0]), Ints{8});
  EXPECT_EQ(counts(), (Ints{0, 2, 1}));
}

TEST_F(DeviceTest, DeviceValuesAreNotCopiedAndOutliveTheirContext) {
  Value y = std::move(load({kTensor}, true)(entry<addThree>(), upload({1, 2}))[0]);
  EXPECT_EQ(counts(), (Ints{1, 1, 1})); // the fault record alone
  context_.reset();
  EXPECT_STREQ(rt_device_name(y.device()), "mock:0");
  EXPECT_EQ(elementsOf(y), (Ints{4, 5}));
}

TEST_F(DeviceTest, ResultsGoToSuppliedBuffersOnEitherSide) {
  auto f = load({kTensor}, true);
  for (const char *from : {"cpu", "mock:0"}) {
    for (const char *to : {"cpu", "mock:0"}) {
      for (int64_t stride : {1, 2}) {
        Value whole = upload({0, 0, 0}, to);
        Value result = Value::view(whole.data<int>(), {2}, {stride});
        result.get().device = whole.device();
        std::array args{entry<addThree>(), upload({1, 2}, from)};
        f.call(args.data(), 2, &result, 1);
        EXPECT_EQ(elementsOf(whole), stride == 1 ? (Ints{4, 5, 0}) : (Ints{4, 0, 5}));
      }
    }
  }
}

TEST_F(DeviceTest, OnlyADonatedTensorChanges) {
  auto f = load({kTensor | RT_PARAMETER_DONATABLE}, true);
  for (const char *device : {"cpu", "mock:0"}) {
    std::array args{entry<inPlace>(), upload({1, 2}, device)};
    EXPECT_EQ(elementsOf(f(args[0], args[1])[0]), (Ints{2, 3}));
    EXPECT_EQ(elementsOf(args[1]), (Ints{1, 2}));
    Value donated = args[1].borrow();
    f.call(args.data(), 2, &donated, 1);
    EXPECT_EQ(elementsOf(args[1]), (Ints{2, 3}));
  }
}

TEST_F(DeviceTest, AConsumedArgumentIsFreedOnce) {
  auto f = load({RT_PARAMETER_CONSUMED}, true);
  for (const char *device : {"cpu", "mock:0"})
    EXPECT_EQ(elementsOf(f(entry<freeArgument>(), upload({1, 2}, device))[0]), (Ints{4, 5}));
}

TEST_F(DeviceTest, OverlappingArgumentsShareAMirror) {
  Ints x{1, 0, 0};
  load({0, kWritten}, false)(entry<firstToSecond>(), Value::view(x.data(), {2}),
                             Value::view(x.data() + 1, {2}));
  EXPECT_EQ(x, (Ints{1, 2, 3}));
}

/// Stands for another thread, which changes the gap of a view once it has been uploaded.
void changeGap(Code &code) {
  Vector x = code.increment(code.argument(0), code.argument(0));
  code.use({nullptr, x.aligned, 0, 1, 1}, HostUse::Read);
  x.aligned[1] = 77;
  code.increment(x, x);
}

TEST_F(DeviceTest, TheGapsOfAViewAreNeverWritten) {
  Ints x{1, 0, 5};
  load({kWritten}, false)(entry<changeGap>(), Value::view(x.data(), {2}, {2}));
  EXPECT_EQ(x, (Ints{3, 77, 7}));
}

TEST_F(DeviceTest, HostCodeSeesAndChangesTheNewestBytes) {
  auto f = load({kWritten}, true);
  for (const char *device : {"cpu", "mock:0"}) {
    Value x = upload({1, 2}, device);
    EXPECT_EQ(elementsOf(f(entry<hostInBetween>(), x)[0]), (Ints{4, 41}));
    EXPECT_EQ(elementsOf(x), (Ints{101, 2}));
  }
}

TEST_F(DeviceTest, MistakesAreErrorsAndTheNextCallWorks) {
  auto f = load({kTensor}, true);
  EXPECT_FAILURE(f(entry<addThree>(), upload({1, -7})), RT_ERROR_CHECK,
                 "k.mlir:1:1: -7 is negative");
  EXPECT_FAILURE(f(entry<tooManyThreads>(), upload({1})), RT_ERROR_CHECK,
                 "here: cannot launch workgroups of 16x8x1 threads: mock:0 takes 1 to 64x64x64, "
                 "and at most 64 in all");
  EXPECT_FAILURE(f(entry<addThree>(), upload({1}, "mock:1")), RT_ERROR_INVALID_ARGUMENT,
                 "@f argument 1: expected a value on the host or the device mock:0, got one on the "
                 "device mock:1");
  EXPECT_FAILURE(upload({1}).copyTo(upload({1, 2})), RT_ERROR_INVALID_ARGUMENT,
                 "cannot copy: the source is memref<1xi32>, but the destination is memref<2xi32>");
  EXPECT_FAILURE(load({}, false, {}), RT_ERROR_ARTIFACT,
                 "the module has no code for the CPU; it was compiled for mock:m1");
  EXPECT_FAILURE(context_->device("mock:2"), RT_ERROR_NOT_FOUND,
                 "there is no device 'mock:2'; its backend has mock:0, mock:1");
  EXPECT_EQ(elementsOf(f(entry<addThree>(), upload({1}))[0]), Ints{4});
}

TEST_F(DeviceTest, DeviceMemoryCountsAgainstTheLimit) {
  auto f = load({0, kWritten}, false, {{"device", "mock:0"}, {"max_call_memory", "1K"}});
  Ints x(1000);
  EXPECT_FAILURE(f(entry<firstToSecond>(), viewOf(x), viewOf(x)), RT_ERROR_LIMIT,
                 "here: an allocation of " +
                     std::to_string(4000 + reinterpret_cast<uintptr_t>(x.data()) % 64) +
                     " bytes on mock:0 takes the call past max_call_memory (1K)");
}

TEST_F(DeviceTest, APluginsTableIsChecked) {
  auto *wait = std::exchange(mock().table.wait, nullptr);
  std::string failure = failureOf([] { libruntime::Context({{"backends", MOCK_BACKEND}}); });
  mock().table.wait = wait;
  EXPECT_TRUE(failure.ends_with("is not a backend plugin: its table has no 'wait'")) << failure;
}

TEST_F(DeviceTest, WithoutEventsAnEnqueuedCallIsOverAtOnce) {
  auto f = load({kTensor}, true);
  Ints x{1, 2};
  libruntime::Pending pending = f.enqueue(entry<addThree>(), viewOf(x));
  EXPECT_EQ(mock().waits, 1);
  EXPECT_TRUE(pending.done());
  EXPECT_STREQ(rt_device_name(pending.results[0].device()), "mock:0");
  EXPECT_EQ(elementsOf(pending.results[0]), (Ints{4, 5}));
  EXPECT_FAILURE(f.enqueue(entry<addThree>(), upload({-1})), RT_ERROR_CHECK,
                 "k.mlir:1:1: -1 is negative");
  EXPECT_FAILURE(upload({1}).copyTo(upload({2}), {{"stream", "0"}}), RT_ERROR_INVALID_ARGUMENT,
                 "mock:0: its backend does not take a stream");
  EXPECT_FAILURE(upload({1}).toDlpack(), RT_ERROR_INVALID_ARGUMENT,
                 "cannot make a DLPack tensor: the value is on the device mock:0, whose backend "
                 "shares no memory with other libraries");
}

TEST_F(DeviceTest, EachCallOfTheBackendMayFail) {
  auto work = [&] {
    auto f = load({kTensor}, true);
    EXPECT_EQ(elementsOf(f(entry<addThree>(), upload({1, 2}))[0]), (Ints{4, 5}));
    EXPECT_EQ(elementsOf(f(entry<addThree>(), upload({3}, "cpu"))[0]), Ints{6});
  };
  int failures = 0;
  for (int call = 1;; ++call) {
    context_.emplace(libruntime::Options{{"backends", MOCK_BACKEND}});
    mock().failIn = call;
    std::string failure = failureOf(work);
    if (std::exchange(mock().failIn, 0) > 0)
      break;
    // Only the failure of what destroys something goes untold.
    failures += failure != "no error";
    EXPECT_TRUE(failure == "no error" || failure.find("injected into") != std::string::npos);
    work();
    context_.reset();
    EXPECT_EQ(mock().live, 0) << failure;
  }
  EXPECT_GT(failures, 25);
}

} // namespace
