// A context on the host's own memory, threads and log.
#include "harness.h"

#include <cfenv>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <ucontext.h>

namespace {

using Floats = std::vector<float>;
using Line = std::pair<rt_log_kind, std::string>;
using Schedule = std::function<void(size_t count, const std::function<void(size_t)> &task)>;

/// Its memory is not aligned at all, and is spoiled when it comes back.
struct TestHost {
  static TestHost &of(void *self) {
    EXPECT_FALSE(static_cast<TestHost *>(self)->destroyed);
    return *static_cast<TestHost *>(self);
  }

  rt_host table() {
    rt_host host{};
    host.struct_size = sizeof host;
    host.user_data = this;
    host.destroy = [](void *self) { of(self).destroyed = true; };
    host.allocate = [](void *self, size_t size) { return of(self).allocate(size); };
    host.deallocate = [](void *self, void *memory, size_t size) { of(self).free(memory, size); };
    host.log = [](void *self, rt_log_kind kind, const char *text, size_t size) {
      std::scoped_lock lock(of(self).mutex);
      of(self).lines.emplace_back(kind, std::string(text, size));
    };
    host.thread_count = 4;
    if (schedule)
      host.parallel_for = [](void *self, size_t count, rt_task task, void *data) {
        EXPECT_LE(count, 4u);
        ++of(self).loops;
        of(self).schedule(count, [&](size_t index) { task(data, index); });
      };
    return host;
  }

  void *allocate(size_t size) {
    std::scoped_lock lock(mutex);
    if (allowance-- <= 0)
      return nullptr;
    char *memory = static_cast<char *>(std::malloc(size + 1));
    ++memory; // as badly aligned as can be
    blocks[memory] = size;
    return memory;
  }

  void free(void *memory, size_t size) {
    std::scoped_lock lock(mutex);
    auto block = blocks.extract(static_cast<char *>(memory));
    ASSERT_TRUE(block);
    EXPECT_EQ(block.mapped(), size);
    std::memset(memory, 0xab, size);
    std::free(block.key() - 1);
  }

  bool owns(const void *data) const {
    return std::ranges::any_of(blocks, [&](auto block) {
      return data >= block.first && data < block.first + block.second;
    });
  }

  Schedule schedule;
  std::mutex mutex;
  std::map<char *, size_t> blocks;
  int64_t allowance = INT64_MAX;
  std::vector<Line> lines;
  std::atomic<int> loops = 0;
  bool destroyed = false;
};

constexpr const char *kProducts = R"(
  func.func @f(%a: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<f32>) {
    %zero = arith.constant 0.0 : f32
    %zeros = linalg.fill ins(%zero : f32) outs(%a : tensor<?x?xf32>) -> tensor<?x?xf32>
    %square = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>)
                            outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
    %start = arith.constant dense<0.0> : tensor<f32>
    %sum = linalg.reduce { arith.addf } ins(%square : tensor<?x?xf32>) outs(%start : tensor<f32>)
           dimensions = [0, 1]
    return %square, %sum : tensor<?x?xf32>, tensor<f32>
  })";
constexpr int64_t kSide = 403;

std::vector<Value> runProducts(const Context &context) {
  Floats a(kSide * kSide);
  for (size_t i = 0; i < a.size(); ++i)
    a[i] = static_cast<float>(i % 97) / 7 - 6;
  return context.compile(kProducts)["f"](Value::view(a.data(), {kSide, kSide}));
}

TEST(HostTable, ResultsAreTheHostsMemoryAndOutliveTheContext) {
  TestHost host;
  std::vector<Value> results = runProducts(Context(host.table()));
  EXPECT_FALSE(host.destroyed);
  EXPECT_EQ(host.blocks.size(), 2u);
  EXPECT_TRUE(host.owns(results[0].data<float>()));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(results[0].data<float>()) % 64, 0u);
  EXPECT_EQ(elementsOf<float>(results[0]),
            elementsOf<float>(runProducts(Context(Options{{"threads", "4"}}))[0]));
  onThreads(1, [&](int) { results.clear(); });
  EXPECT_TRUE(host.blocks.empty());
  EXPECT_TRUE(host.destroyed);
}

TEST(HostTable, EachAllocationMayFailWithNothingLost) {
  TestHost host;
  Context context(host.table(), {{"threads", "1"}});
  host.allowance = 1000000;
  runProducts(context);
  const int64_t needed = 1000000 - host.allowance;
  ASSERT_GE(needed, 3);
  for (int64_t allowed = 0; allowed < needed; ++allowed) {
    host.allowance = allowed;
    EXPECT_ERROR(runProducts(context), RT_ERROR_OUT_OF_MEMORY, "out of memory");
    EXPECT_TRUE(host.blocks.empty());
  }
  host.allowance = 1;
  EXPECT_TRUE(host.owns(context.allocate(RT_F32, {5}).data<float>()));
}

TEST(HostTable, AWrongTableIsRefusedAndAShortOrLongOneIsTaken) {
  TestHost host;
  rt_host table = host.table();
  EXPECT_ERROR(Context(table, {{"device", "none:0"}}), RT_ERROR_NOT_FOUND, "none");
  table.deallocate = nullptr;
  EXPECT_REFUSED(Context{table}, "together");
  table.struct_size = 0;
  EXPECT_REFUSED(Context{table}, "struct_size");
  EXPECT_FALSE(host.destroyed);

  table.struct_size = offsetof(rt_host, allocate);
  Value ours = Context(table).allocate(RT_F32, {5});
  EXPECT_TRUE(host.blocks.empty());
  EXPECT_TRUE(host.destroyed);

  TestHost later;
  std::pair<rt_host, void *> longer{later.table(), &later};
  longer.first.struct_size = sizeof longer;
  EXPECT_TRUE(later.owns(Context(longer.first).allocate(RT_F32, {5}).data<float>()));
}

void backwards(size_t count, const std::function<void(size_t)> &task) {
  while (count-- > 0)
    task(count);
}

void onThreadsThatRoundUp(size_t count, const std::function<void(size_t)> &task) {
  onThreads(static_cast<int>(count), [&](int index) {
    std::fesetround(FE_UPWARD);
    task(index);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
  });
}

/// On another thread, with a small stack that is not the thread's own.
void onFibers(size_t count, const std::function<void(size_t)> &task) {
  static thread_local std::function<void()> body;
  onThreads(static_cast<int>(count), [&](int index) {
    std::vector<char> stack(96 << 10);
    ucontext_t home;
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack.data();
    fiber.uc_stack.ss_size = stack.size();
    fiber.uc_link = &home;
    body = [&] { task(index); };
    makecontext(&fiber, +[] { body(); }, 0);
    swapcontext(&home, &fiber);
  });
}

void never(size_t, const std::function<void(size_t)> &) {}

class HostThreads
    : public testing::TestWithParam<void (*)(size_t, const std::function<void(size_t)> &)> {
protected:
  void SetUp() override {
    host.schedule = GetParam();
    context.emplace(host.table());
  }
  void TearDown() override {
    EXPECT_GT(host.loops, 0);
    context.reset();
    EXPECT_TRUE(host.blocks.empty());
    EXPECT_TRUE(host.destroyed);
  }

  TestHost host;
  std::optional<Context> context;
};

constexpr std::array kScheduleNames{"Backwards", "Threads", "Fibers", "Dropped"};
INSTANTIATE_TEST_SUITE_P(Any, HostThreads,
                         testing::Values(backwards, onThreadsThatRoundUp, onFibers, never),
                         [](const auto &one) { return kScheduleNames[one.index]; });

TEST_P(HostThreads, GiveTheSameBitsAsOurOwnAndStartNoneOfOurs) {
  std::vector<Value> theirs = runProducts(*context);
  for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    EXPECT_NE(name, "rt-pool");
  }
  std::vector<Value> ours = runProducts(Context(Options{{"threads", "4"}}));
  EXPECT_EQ(elementsOf<float>(theirs[0]), elementsOf<float>(ours[0]));
  EXPECT_EQ(elementsOf<float>(theirs[1]), elementsOf<float>(ours[1]));
}

constexpr const char *kDepths = R"(
  func.func private @depth(%n: i32) -> i32 {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %done = arith.cmpi eq, %n, %c0 : i32
    %r = scf.if %done -> i32 {
      scf.yield %c0 : i32
    } else {
      %m = arith.subi %n, %c1 : i32
      %s = func.call @depth(%m) : (i32) -> i32
      %t = arith.maxsi %s, %m : i32
      %u = arith.addi %t, %c1 : i32
      scf.yield %u : i32
    }
    return %r : i32
  }
  func.func @f(%from: memref<?xi32>, %to: memref<?xi32>, %rows: index) {
    scf.forall (%i) in (%rows) {
      scf.forall (%j) in (2) {
        %k = affine.apply affine_map<(i, j) -> (2 * i + j)>(%i, %j)
        %n = memref.load %from[%k] : memref<?xi32>
        %d = func.call @depth(%n) : (i32) -> i32
        memref.store %d, %to[%k] : memref<?xi32>
      }
    }
    return
  })";

TEST_P(HostThreads, RunNestedLoopsCheckTheStackAndReportFailures) {
  Function f = context->compile(kDepths)["f"];
  Ints from(200);
  Ints to(200);
  std::iota(from.begin(), from.end(), 5000);
  f(viewOf(from), viewOf(to), int64_t{100});
  EXPECT_EQ(to, from);
  EXPECT_EQ(host.loops, 1);
  EXPECT_ERROR(f(viewOf(from), viewOf(to), int64_t{101}), RT_ERROR_CHECK, "out of bounds");
  from[150] = -1;
  EXPECT_ERROR(f(viewOf(from), viewOf(to), int64_t{100}), RT_ERROR_CHECK, "stack overflow");
}

TEST_P(HostThreads, StopAtTheDeadline) {
  Function spin = context->compile(kSpin, {{"timeout_ms", "20"}})["spin"];
  EXPECT_ERROR(spin(int64_t{8}, int64_t{0}), RT_ERROR_CANCELLED, "timeout_ms");
}

TEST(HostTable, WorkThatAWaitingThreadTakesUpIsNoPartOfTheCall) {
  std::atomic<bool> cancelled = false;
  Function other = compile(kSpin)["spin"];
  TestHost host;
  host.schedule = [&](size_t count, const auto &task) {
    cancelled = true;
    EXPECT_NO_THROW(other(int64_t{0}, int64_t{0}));
    backwards(count, task);
  };
  Function spin = Context(host.table()).compile(kSpin, Options().cancelWhen(cancelled))["spin"];
  EXPECT_ERROR(spin(int64_t{8}, int64_t{0}), RT_ERROR_CANCELLED, "cancelled");
}

constexpr const char *kTalks = R"(
  llvm.mlir.global constant @hello("hello\00")
  llvm.func @puts(!llvm.ptr) -> i32
  func.func private @printMemrefI32(memref<*xi32>) attributes {llvm.emit_c_interface}
  func.func private @printFlops(f64)
  func.func @talk(%v: memref<2xi32>, %ok: i1) {
    %pair = arith.constant dense<[1.5, 2.0]> : vector<2xf32>
    vector.print %pair : vector<2xf32>
    %any = memref.cast %v : memref<2xi32> to memref<*xi32>
    call @printMemrefI32(%any) : (memref<*xi32>) -> ()
    %hello = llvm.mlir.addressof @hello : !llvm.ptr
    %count = llvm.call @puts(%hello) : (!llvm.ptr) -> i32
    %c1 = arith.constant 1 : index
    gpu.launch blocks(%a, %b, %c) in (%x = %c1, %y = %c1, %z = %c1)
               threads(%d, %e, %f) in (%p = %c1, %q = %c1, %r = %c1) {
      %seven = arith.constant 7 : i32
      gpu.printf "kernel %d\n", %seven : i32
      gpu.terminator
    }
    %flops = arith.constant 2.0e9 : f64
    call @printFlops(%flops) : (f64) -> ()
    vector.print str "unfinished"
    cf.assert %ok, "not so"
    return
  }
  func.func @chorus(%n: index) {
    scf.forall (%i) in (%n) {
      %k = arith.index_cast %i : index to i32
      %v = vector.broadcast %k : i32 to vector<3xi32>
      vector.print %v : vector<3xi32>
    }
    return
  })";

TEST(HostTable, AllThatCodePrintsReachesTheLogInLines) {
  TestHost host;
  Module module = Context(host.table()).compile(kTalks);
  Ints v{3, 4};
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  EXPECT_ERROR(module["talk"](viewOf(v), false), RT_ERROR_CHECK, "not so");
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  auto out = [](auto text) { return testing::Pair(RT_LOG_OUTPUT, std::move(text)); };
  EXPECT_THAT(host.lines,
              ElementsAre(out("( 1.5, 2 )\n"), out(HasSubstr("sizes = [2]")), out("[3,  4]\n"),
                          out("hello\n"), out("kernel 7\n"),
                          Line(RT_LOG_ERROR_OUTPUT, "2.000000 GFLOPS\n"), out("unfinished")));

  host.lines.clear();
  module["chorus"](int64_t{3000});
  std::multiset<Line> expected;
  for (int i = 0; i < 3000; ++i) {
    std::string k = std::to_string(i);
    expected.emplace(RT_LOG_OUTPUT, "( " + k + ", " + k + ", " + k + " )\n");
  }
  EXPECT_EQ(std::multiset(host.lines.begin(), host.lines.end()), expected);
}

TEST(HostTable, WarningsReachTheLogUnlessAHandlerTakesThem) {
  constexpr const char *kRemarks = R"(
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        transform.debug.emit_remark_at %root, "look here" : !transform.any_op
        transform.yield
      }
    })";
  TestHost host;
  Context context(host.table());
  Options options{{"schedule", kRemarks}};
  context.compile(kSpin, options);
  EXPECT_THAT(host.lines, ElementsAre(testing::Pair(RT_LOG_WARNING, HasSubstr("look here"))));
  int taken = 0;
  context.compile(kSpin, options.onWarning([&](std::string_view) { ++taken; }));
  EXPECT_EQ(taken, 1);
  EXPECT_EQ(host.lines.size(), 1u);
}

} // namespace
