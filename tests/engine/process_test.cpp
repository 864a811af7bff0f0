// The library leaves its host's process as it found it.
#include "harness.h"

#include <cfenv>
#include <csignal>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <xmmintrin.h>

// The forked child starts threads, which ThreadSanitizer refuses by default.
extern "C" [[gnu::visibility("default")]] const char *__tsan_default_options() {
  return "die_after_fork=0";
}

namespace {

/// It fails, if told to, while it holds a temporary.
constexpr const char *kWork = R"(
  func.func @work(%v: tensor<?xi32>, %i: index) -> tensor<?xi32> {
    %d = arith.addi %v, %v : tensor<?xi32>
    %x = tensor.extract %d[%i] : tensor<?xi32>
    %r = linalg.map ins(%d : tensor<?xi32>) outs(%v : tensor<?xi32>) (%e: i32, %unused: i32) {
      %s = arith.addi %e, %x : i32
      linalg.yield %s : i32
    }
    return %r : tensor<?xi32>
  })";

int64_t countMappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

/// A sanitizer holds on to freed memory, and looks for leaks by itself.
void expectFlat(int rounds, const std::function<void(int)> &round) {
  for (int i = 0; i < 50; ++i)
    round(i);
  int64_t memory = residentBytes();
  int64_t mappings = countMappings();
  int64_t files = countEntries("/proc/self/fd");
  for (int i = 0; i < rounds; ++i)
    round(i);
  EXPECT_EQ(countEntries("/proc/self/fd"), files);
  if (!kSanitized) {
    EXPECT_LT(residentBytes() - memory, 256 << 10);
    EXPECT_LT(countMappings() - mappings, 8);
  }
}

TEST(Process, StaysFlatOverManyCallsOfWhichSomeFail) {
  Function work = compile(kWork)["work"];
  Ints v(5000, 1);
  expectFlat(100000, [&](int i) {
    Value view = Value::view(v.data(), {i % 100 == 1 ? 2500 : 40}, {i % 3 ? 1 : 2});
    if (i % 20 == 0)
      EXPECT_ERROR(work(view, int64_t{9999}), RT_ERROR_CHECK, "9999");
    else if (i % 20 == 10)
      EXPECT_REFUSED(work(view, 1.f), "argument 1");
    else
      ASSERT_EQ(work(view, int64_t{3})[0].data<int32_t>()[39], 4);
  });
}

TEST(Process, StaysFlatOverManyCompiles) {
  Context shared;
  Ints v(8, 1);
  expectFlat(1000, [&](int i) {
    // Most come from the cache, or this would take minutes.
    Module module = i % 100 == 0 ? Context().compile(kWork, {{"cache", "false"}})
                    : i % 2 == 0 ? Context().compile(kWork)
                                 : shared.compile(kWork);
    ASSERT_EQ(elementsOf(module["work"](viewOf(v), int64_t{0})[0]), Ints(8, 4));
  });
}

TEST(Process, RepeatedCallsFindTheirPagesMapped) {
  Function work = compile(kWork)["work"];
  Ints v(300000, 1);
  auto faultsIn = [&](int calls) {
    rusage before{};
    rusage after{};
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < calls; ++i)
      work(viewOf(v), int64_t{0});
    getrusage(RUSAGE_SELF, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  faultsIn(3);
  EXPECT_LT(faultsIn(20), 290); // the pages of one result
}

TEST(Process, AForkedChildCompilesAndCallsInParallel) {
  std::optional<Meeting> meeting(2);
  std::optional<Function> spread = spreadOver(2, [&](int64_t) { meeting->arrive(); });
  Context context;
  Function work = context.compile(kWork)["work"];
  Ints v(20000, 1);
  (*spread)(int64_t{2});
  std::vector<Value> inherited = work(viewOf(v), int64_t{0});

  pid_t child = fork();
  if (child == 0) {
    meeting.emplace(2);
    (*spread)(int64_t{2});
    spread.reset();
    inherited.clear();
    Function fresh = context.compile(kWork, {{"cache", "false"}})["work"];
    _exit(elementsOf(fresh(viewOf(v), int64_t{0})[0]) == Ints(v.size(), 4) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  meeting.emplace(2);
  (*spread)(int64_t{2});
  EXPECT_EQ(elementsOf(inherited[0]), Ints(v.size(), 4));
}

TEST(Process, SignalHandlersAndMasksAreLeftAlone) {
  auto snapshot = [] {
    std::vector<std::pair<void *, int>> state;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    for (int number = 1; number < 32; ++number) {
      struct sigaction action = {};
      sigaction(number, nullptr, &action);
      state.emplace_back(reinterpret_cast<void *>(action.sa_handler), sigismember(&mask, number));
    }
    return state;
  };
  auto before = snapshot();
  Meeting meeting(2);
  std::atomic<int> deaf = 0;
  Function spread = spreadOver(2, [&](int64_t) {
    meeting.arrive();
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    deaf += sigismember(&mask, SIGINT);
  });
  spread(int64_t{2});
  EXPECT_EQ(deaf, 1); // the pool's thread, and not the caller
  compile(kWork, {{"cache", "false"}});
  if (!kSanitized) // the compiler is not built for a sanitizer
    compile(kWork, {{"cache", "false"}, {"isolation", "none"}});
  EXPECT_EQ(snapshot(), before);
}

TEST(Process, CodeRunsInTheDefaultFloatModeAndTheHostsIsRestored) {
  constexpr unsigned kFlushToZero = 0x8040;
  constexpr unsigned kControlBits = 0xffc0;
  const unsigned standard = _mm_getcsr() & kControlBits;
  std::fesetround(FE_UPWARD);
  _mm_setcsr(_mm_getcsr() | kFlushToZero);
  const unsigned hosts = _mm_getcsr() & kControlBits;

  Function divide = compile(R"(
    func.func @divide(%x: f32, %y: f32) -> f32 {
      %r = arith.divf %x, %y : f32
      return %r : f32
    })")["divide"];
  auto subnormal = divide(0x1p-126f, 4.f)[0].scalar<float>();
  auto nearest = divide(1.f, 25.f)[0].scalar<float>();
  Meeting meeting(2);
  spreadOver(2, [&](int64_t) {
    meeting.arrive();
    EXPECT_EQ(_mm_getcsr() & kControlBits, standard);
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  })(int64_t{2});
  EXPECT_EQ(_mm_getcsr() & kControlBits, hosts);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);

  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(subnormal, 0x1p-128f);
  EXPECT_EQ(nearest, 0.04f); // which lies below a twenty-fifth
}

constexpr const char *kRecursive = R"(
  func.func @depth(%n: i64) -> i64 {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %done = arith.cmpi eq, %n, %c0 : i64
    %r = scf.if %done -> i64 {
      scf.yield %c0 : i64
    } else {
      %m = arith.subi %n, %c1 : i64
      %s = func.call @depth(%m) : (i64) -> i64
      %t = arith.maxsi %s, %m : i64
      %u = arith.addi %t, %c1 : i64
      scf.yield %u : i64
    }
    return %r : i64
  })";

void recurseDeepAndEndlessly() {
  static const Function depth = compile(kRecursive)["depth"];
  EXPECT_EQ(depth(int64_t{2000})[0].scalar<int64_t>(), 2000);
  EXPECT_ERROR(depth(int64_t{-1}), RT_ERROR_CHECK, "stack");
}

TEST(Process, TheStackLimitHoldsOnThreadsOfAnySize) {
  recurseDeepAndEndlessly();
  for (size_t size : {64 << 10, 300 << 10, 1 << 20}) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    pthread_t thread;
    ASSERT_EQ(pthread_create(
                  &thread, &attributes,
                  [](void *) -> void * {
                    recurseDeepAndEndlessly();
                    return nullptr;
                  },
                  nullptr),
              0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
  }
  Meeting meeting(2);
  spreadOver(2, [&](int64_t) {
    meeting.arrive();
    recurseDeepAndEndlessly();
  })(int64_t{2});
}

TEST(Process, TheStackLimitHoldsOnAFiber) {
  recurseDeepAndEndlessly();
  std::vector<char> stack(96 << 10);
  ucontext_t home;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = stack.data();
  fiber.uc_stack.ss_size = stack.size();
  fiber.uc_link = &home;
  makecontext(&fiber, recurseDeepAndEndlessly, 0);
  swapcontext(&home, &fiber);
}

} // namespace
