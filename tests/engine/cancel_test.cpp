// Stopping a call that is running. tests/python/test_cancel.py has the kinds of code that stop.
#include "harness.h"
#include "runtime/host.h"

#include <csignal>
#include <sys/time.h>

namespace {

using namespace std::chrono_literals;

Options cancelledBy(rt_cancel_callback callback, void *userData, const char *threads = "1") {
  Options options{{"threads", threads}};
  libruntime::check(rt_options_cancel_when(options.getMutable(), callback, userData));
  return options;
}

void spinWith(const Function &spin, const Options &options, int64_t count = 4, int64_t first = 0) {
  callInto(spin, list(count, first), {}, options);
}

TEST(Cancel, FromAnotherThreadAndTheModuleStaysUsable) {
  Function spin = compile(kSpin)["spin"];
  for (const char *threads : {"1", "3"}) {
    std::atomic<bool> flag = false;
    Options options{{"threads", threads}};
    options.cancelWhen(flag);
    std::jthread canceller([&] {
      std::this_thread::sleep_for(20ms);
      flag = true;
    });
    EXPECT_ERROR(spinWith(spin, options), RT_ERROR_CANCELLED, "@spin: the call was cancelled");
    EXPECT_ERROR(spinWith(spin, options, 0), RT_ERROR_CANCELLED, "cancelled");
    flag = false;
    spinWith(spin, options, 4, 4);
  }
}

TEST(Cancel, FromASignalHandler) {
  static std::atomic<bool> rang;
  rang = false;
  Function spin = compile(kSpin, Options().cancelWhen(rang))["spin"];
  auto *before = std::signal(SIGALRM, [](int) { rang = true; });
  itimerval soon{{}, {0, 20000}};
  setitimer(ITIMER_REAL, &soon, nullptr);
  EXPECT_ERROR(spinWith(spin, {}), RT_ERROR_CANCELLED, "cancelled");
  std::signal(SIGALRM, before);
}

TEST(Cancel, ADeadlineStartsNoThreadAndACallMayLiftIt) {
  struct Counts {
    int64_t threads = countEntries("/proc/self/task");
    int asked = 0;
    int limit = INT32_MAX;
  };
  Function spin = compile(kSpin, {{"timeout_ms", "5"}})["spin"];
  Counts counts;
  Options options = cancelledBy(
      [](void *data) -> int {
        auto &counts = *static_cast<Counts *>(data);
        EXPECT_LE(countEntries("/proc/self/task"), counts.threads);
        return ++counts.asked > counts.limit;
      },
      &counts);
  EXPECT_ERROR(spinWith(spin, options), RT_ERROR_CANCELLED, "longer than timeout_ms (5)");
  counts.limit = counts.asked + 30;
  EXPECT_ERROR(spinWith(spin, options.set("timeout_ms", "0")), RT_ERROR_CANCELLED, "cancelled");
}

constexpr const char *kSpinElsewhere = R"(
  func.func private @isCaller() -> i1
  func.func @f() {
    scf.forall (%i) in (2) {
      %caller = func.call @isCaller() : () -> i1
      %true = arith.constant true
      %goes_on = arith.xori %caller, %true : i1
      %flag = memref.alloc() : memref<i1>
      memref.store %goes_on, %flag[] : memref<i1>
      scf.while : () -> () {
        %again = memref.load %flag[] : memref<i1>
        scf.condition(%again)
      } do {
        memref.store %goes_on, %flag[] : memref<i1>  // MLIR deletes a loop that has no effect
        scf.yield
      }
    }
    return
  })";

TEST(Cancel, TheCallerIsAskedWhileItWaitsForOthers) {
  struct Caller {
    std::thread::id id = std::this_thread::get_id();
    int asked = 0;
  } caller;
  Options options = cancelledBy(
      [](void *data) -> int {
        auto &caller = *static_cast<Caller *>(data);
        return std::this_thread::get_id() == caller.id && ++caller.asked > 10;
      },
      &caller, "2");
  Meeting meeting(2);
  options.bindCallback("isCaller", [&](const rt_value *, size_t, rt_value *results, size_t) {
    meeting.arrive();
    results[0].as.u8 = std::this_thread::get_id() == caller.id;
  });
  EXPECT_ERROR(compile(kSpinElsewhere, options)["f"](), RT_ERROR_CANCELLED, "cancelled");
}

TEST(Cancel, AFailureStopsTheOtherThreads) {
  Options options{{"threads", "2"}};
  Meeting meeting(2);
  std::atomic<int> arrivals = 0;
  options.bindCallback("isCaller", [&](const rt_value *, size_t, rt_value *, size_t) {
    meeting.arrive();
    if (++arrivals == 2) {
      std::this_thread::sleep_for(10ms);
      throw std::runtime_error("broken");
    }
  });
  EXPECT_ERROR(compile(kSpinElsewhere, options)["f"](), RT_ERROR_HOST, "broken");
}

TEST(Cancel, ACallThatAHostFunctionMakesStopsWithItsCaller) {
  Function spin = compile(kSpin)["spin"];
  Function spread = spreadOver(2, [&](int64_t) { spinWith(spin, {}); });
  EXPECT_ERROR(callInto(spread, list(int64_t{2}), {}, {{"timeout_ms", "20"}}), RT_ERROR_CANCELLED,
               "timeout_ms (20)");
}

TEST(Cancel, ACallThatWaitsForItsTurnWithTheGlobals) {
  std::atomic<int> stage = 0;
  Options options;
  options.bindCallback("hold", [&](const rt_value *, size_t, rt_value *, size_t) {
    if (stage == 0)
      for (stage = 1; stage == 1;)
        std::this_thread::sleep_for(1ms);
  });
  Function count = compile(R"(
    memref.global "private" @calls : memref<i32> = dense<0>
    func.func private @hold()
    func.func @count() -> i32 {
      %calls = memref.get_global @calls : memref<i32>
      %old = memref.load %calls[] : memref<i32>
      %one = arith.constant 1 : i32
      %new = arith.addi %old, %one : i32
      memref.store %new, %calls[] : memref<i32>
      call @hold() : () -> ()
      return %new : i32
    })",
                           options)["count"];
  std::jthread holder([&] { count(); });
  while (stage == 0)
    std::this_thread::yield();
  EXPECT_ERROR(callInto(count, {}, list(Value()), {{"timeout_ms", "10"}}), RT_ERROR_CANCELLED,
               "timeout_ms");
  stage = 2;
  EXPECT_EQ(count()[0].scalar<int32_t>(), 2);
}

TEST(Cancel, AnUncheckedEntryReturnsTheCode) {
  Function spin = compile(kSpin)["spin"];
  rt_frame *frame = nullptr;
  libruntime::check(rt_frame_begin(spin.get(), Options{{"timeout_ms", "200"}}.get(), &frame));
  int64_t count = 1;
  int64_t first = 0;
  std::array<void *, 2> args{&count, &first};
  EXPECT_EQ(rt_function_unchecked_entry(spin.get())(frame, args.data(), nullptr),
            RT_ERROR_CANCELLED);
  EXPECT_ERROR(libruntime::check(rt_frame_end(frame)), RT_ERROR_CANCELLED, "timeout_ms");
}

TEST(Cancel, LongCodeRunsOnAThreadThatIsInNoCall) {
  constexpr const char *kSource = R"(
    llvm.func @take(!llvm.ptr)
    llvm.func @steps(%n: i64) -> i64 {
      %zero = llvm.mlir.constant(0 : i64) : i64
      %one = llvm.mlir.constant(1 : i64) : i64
      llvm.br ^loop(%n, %zero : i64, i64)
    ^loop(%left: i64, %sum: i64):
      %next = llvm.sub %left, %one : i64
      %more = llvm.xor %sum, %left : i64
      %done = llvm.icmp "eq" %next, %zero : i64
      llvm.cond_br %done, ^end, ^loop(%next, %more : i64, i64)
    ^end:
      llvm.return %more : i64
    }
    llvm.func @give() {
      %address = llvm.mlir.addressof @steps : !llvm.ptr
      llvm.call @take(%address) : (!llvm.ptr) -> ()
      llvm.return
    })";
  static int64_t (*steps)(int64_t);
  Module module = compile(
      kSource, Options().bindSymbol("take", +[](int64_t (*given)(int64_t)) { steps = given; }));
  module["give"]();
  EXPECT_EQ(steps(4000000), 4000000); // the xor of 1 to n is n for a multiple of 4
}

} // namespace
