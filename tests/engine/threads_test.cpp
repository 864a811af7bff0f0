#include "harness.h"

#include <mutex>
#include <sched.h>
#include <set>

namespace {

TEST(Threads, ALoopVisitsEachIterationOnce) {
  std::vector<std::atomic<int>> visits(1003);
  Function spread = spreadOver(3, [&](int64_t i) { ++visits.at(i); });
  for (int64_t count : {0, 1, 2, 3, 47, 48, 49, 1003}) {
    spread(count);
    for (int64_t i = 0; i < std::ssize(visits); ++i)
      ASSERT_EQ(visits[i].exchange(0), i < count) << i << " of " << count;
  }
}

TEST(Threads, TheOptionWorksOnAContextAModuleAndACall) {
  std::optional<Meeting> meeting;
  std::mutex mutex;
  std::set<std::thread::id> seen;
  Options defaults{{"threads", "3"}};
  defaults.bindCallback("visit", [&](auto...) {
    if (std::unique_lock lock(mutex); seen.insert(std::this_thread::get_id()).second) {
      lock.unlock();
      meeting->arrive();
    }
  });
  Context context(defaults);
  auto threadsUsed = [&](int expected, const Options &ofModule, const Options &ofCall) {
    seen.clear();
    meeting.emplace(expected);
    callInto(context.compile(kSpread, ofModule)["spread"], list(int64_t{500}), {}, ofCall);
    return std::ssize(seen);
  };
  EXPECT_EQ(threadsUsed(3, {}, {}), 3);
  EXPECT_EQ(threadsUsed(2, {{"threads", "2"}}, {}), 2);
  EXPECT_EQ(threadsUsed(11, {{"threads", "2"}}, {{"threads", "11"}}), 11);
  EXPECT_EQ(threadsUsed(1, {}, {{"threads", "1"}}), 1);
}

TEST(Threads, StartWhenNeededAndEndWithTheModule) {
  auto poolThreads = [] {
    int count = 0;
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      count += name == "rt-pool";
    }
    return count;
  };
  std::optional<Function> spread = spreadOver(4, [](int64_t) {});
  (*spread)(int64_t{1});
  EXPECT_EQ(poolThreads(), 0);
  (*spread)(int64_t{100});
  EXPECT_EQ(poolThreads(), 3);
  spread.reset();
  // A thread that has been joined stays listed for a moment.
  for (int tries = 0; tries < 5000 && poolThreads() != 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(poolThreads(), 0);
}

int coresOfThisThread() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

void pinThisThread() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

TEST(Threads, ByDefaultAProcessWithOneCoreStartsNone) {
  cpu_set_t all{};
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  pinThisThread();
  Function spread = spreadOver(0, [](int64_t) {});
  sched_setaffinity(0, sizeof all, &all);
  const int64_t before = countEntries("/proc/self/task");
  spread(int64_t{100});
  EXPECT_LE(countEntries("/proc/self/task"), before);
}

TEST(Threads, ThoseThatAPinnedCallerStartsHaveEveryCore) {
  const int all = coresOfThisThread();
  Meeting meeting(2);
  std::array<int, 2> cores{};
  Function spread = spreadOver(2, [&](int64_t i) {
    meeting.arrive();
    cores.at(i) = coresOfThisThread();
  });
  onThreads(1, [&](int) {
    pinThisThread();
    spread(int64_t{2});
  });
  EXPECT_THAT(cores, testing::UnorderedElementsAre(1, all));
}

TEST(Threads, AFailingTaskStopsTheLoop) {
  std::atomic<int64_t> visits = 0;
  Function spread = spreadOver(2, [&](int64_t) {
    ++visits;
    throw std::runtime_error("stop");
  });
  EXPECT_ERROR(spread(int64_t{100000}), RT_ERROR_HOST, "stop");
  EXPECT_LE(visits, 2);
}

TEST(Threads, ACallerProgressesWhileAnotherHoldsThePool) {
  Meeting meeting(3); // two threads of the first call, and the second caller
  std::atomic<int> waiting = 0;
  Function spread = spreadOver(2, [&](int64_t) {
    ++waiting;
    meeting.arrive();
  });
  onThreads(2, [&](int caller) {
    while (caller == 1 && waiting < 2)
      std::this_thread::yield();
    EXPECT_NO_THROW(spread(int64_t{2}));
  });
}

TEST(Threads, NestedLoopsAllocateWithinTheCallsLimit) {
  Function f = compile(R"(
    func.func @f(%out: memref<16x16xi32>, %n: index) {
      scf.forall (%i) in (16) {
        scf.forall (%j) in (16) {
          %k = arith.addi %i, %j : index
          %x = arith.index_cast %k : index to i32
          %tmp = memref.alloc(%n) : memref<?xi32>
          linalg.fill ins(%x : i32) outs(%tmp : memref<?xi32>)
          %y = memref.load %tmp[%k] : memref<?xi32>
          memref.store %y, %out[%i, %j] : memref<16x16xi32>
          memref.dealloc %tmp : memref<?xi32>
        }
      }
      return
    })",
                       {{"threads", "3"}, {"max_call_memory", "1M"}})["f"];
  onThreads(3, [&](int) {
    Ints out(256);
    f(Value::view(out.data(), {16, 16}), int64_t{50000});
    for (int i = 0; i < 256; ++i)
      ASSERT_EQ(out[i], i / 16 + i % 16);
    EXPECT_ERROR(f(Value::view(out.data(), {16, 16}), int64_t{300000}), RT_ERROR_LIMIT,
                 "max_call_memory");
  });
}

/// `@bump` is not atomic: it lets the host run between its load and its store.
constexpr const char *kCounter = R"(
  memref.global "private" @count : memref<i64> = dense<0>
  func.func private @between()
  func.func private @visit(index)
  func.func @bump() -> i64 {
    %one = arith.constant 1 : i64
    %g = memref.get_global @count : memref<i64>
    %old = memref.load %g[] : memref<i64>
    func.call @between() : () -> ()
    %new = arith.addi %old, %one : i64
    memref.store %new, %g[] : memref<i64>
    return %new : i64
  }
  func.func @visit_then_read(%n: index) -> i64 {
    scf.forall (%i) in (%n) {
      func.call @visit(%i) : (index) -> ()
    }
    %g = memref.get_global @count : memref<i64>
    %r = memref.load %g[] : memref<i64>
    return %r : i64
  })";

TEST(Threads, CallsThatWriteGlobalsTakeTurnsEvenFromCallbacks) {
  std::optional<Module> module;
  Options options{{"threads", "3"}};
  options.bindCallback("between", [](auto...) { std::this_thread::yield(); });
  options.bindCallback("visit", [&](auto...) { (*module)["bump"](); });
  module = compile(kCounter, options);
  onThreads(4, [&](int) {
    for (int i = 0; i < 20; ++i) {
      (*module)["bump"]();
      (*module)["visit_then_read"](int64_t{9});
    }
  });
  EXPECT_EQ((*module)["visit_then_read"](int64_t{0})[0].scalar<int64_t>(), 4 * 20 * 10);
}

TEST(Threads, AnyMayCompileLoadAndCallAtOnce) {
  Context shared;
  onThreads(4, [&](int thread) {
    Context own;
    for (int round = 0; round < 4; ++round) {
      std::string number = std::to_string(thread * 10 + round);
      Module module =
          (round % 2 ? own : shared)
              .compile("func.func @f() -> tensor<9000xi32> { %r = arith.constant dense<" + number +
                       "> : tensor<9000xi32>\n return %r : tensor<9000xi32> }");
      EXPECT_EQ(elementsOf(shared.load(module.save())["f"]()[0]), Ints(9000, thread * 10 + round));
    }
  });
}

} // namespace
