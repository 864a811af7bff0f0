// The worker's answers, failures and limits.
#include "artifact/format.h"
#include "service_fixture.h"
#include "support/file.h"

#include <cfenv>
#include <csignal>
#include <future>
#include <set>

namespace rt {
namespace {

using Worker = ServiceTest;
using testing::ElementsAre;

TEST_F(Worker, IsAnotherProcessAndStaysWarm) {
  pid_t first = workerPid();
  EXPECT_NE(first, getpid());
  EXPECT_THAT(run("reject bad IR"), isError(RT_ERROR_COMPILE, "bad IR"));
  EXPECT_EQ(workerPid(), first);
}

TEST_F(Worker, CarriesLargeBinaryMessages) {
  std::string bytes(20 << 20, '\0');
  for (size_t i = 0; i < bytes.size(); i += 251)
    bytes[i] = static_cast<char>(i);
  for (const char *isolation : {"process", "none"}) {
    options.isolation = isolation;
    EXPECT_TRUE(outputOf("echo " + bytes) == bytes) << isolation;
  }
}

TEST_F(Worker, EachConcurrentCompileHasItsOwn) {
  std::vector<std::future<std::string>> compiles(3);
  for (auto &compile : compiles)
    compile = std::async(std::launch::async, [&] { return outputOf("meet3 " + scratch.string()); });
  std::set<std::string> workers;
  for (auto &compile : compiles)
    workers.insert(compile.get());
  EXPECT_EQ(workers.size(), 3U);
  // They outlive the threads that started them.
  EXPECT_TRUE(workers.contains(outputOf("pid")));
}

TEST_F(Worker, ACrashNamesTheStepAndCostsOneError) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"signal 11", "the compiler crashed in 'signal-pass' (SIGSEGV):\nlast words"},
      {"signal 6", "(SIGABRT)"},
      {"signal 9", "the compiler was killed in 'signal-pass' (SIGKILL)"},
      {"exit 0", "crashed in 'exit-pass' (exit status 0)"},
      {"fatal cannot select", "LLVM ERROR: cannot select"},
      {"garble", "damaged reply in 'garble-pass'"}};
  for (const auto &[source, message] : cases) {
    EXPECT_THAT(run(source), isError(RT_ERROR_COMPILER_CRASH, message));
    EXPECT_EQ(outputOf("echo alive"), "alive");
  }
}

TEST_F(Worker, KilledWhileIdleCostsNothing) {
  for (const std::string &text : {std::string("short"), std::string(4 << 20, 'x')}) {
    kill(workerPid(), SIGKILL);
    EXPECT_TRUE(outputOf("echo " + text) == text);
  }
}

TEST_F(Worker, TimeIsLimited) {
  options.maxCompileSeconds = 1;
  EXPECT_THAT(run("hang " + scratch.string()),
              isError(RT_ERROR_LIMIT, "max_compile_seconds (1), and was stopped in 'hang-pass'"));
  EXPECT_THAT(run("babble"), isError(RT_ERROR_LIMIT, "max_compile_seconds"));
  options.maxCompileSeconds = 600;
  pid_t frozen = workerPid();
  kill(frozen, SIGSTOP);
  options.maxCompileSeconds = 1;
  EXPECT_THAT(run("echo " + std::string(4 << 20, 'x')),
              isError(RT_ERROR_LIMIT, "max_compile_seconds"));
  EXPECT_NE(kill(frozen, 0), 0);
}

TEST_F(Worker, TheProgressCallbackCancels) {
  const std::string source = "hang " + scratch.string();
  auto stop = [](void *, const char *) { return 1; };
  EXPECT_THAT(service->run({source, options, "", stop}), isError(RT_ERROR_CANCELLED, "callback"));
  EXPECT_EQ(outputOf("echo alive"), "alive");
}

TEST_F(Worker, MemoryIsLimited) {
  options.maxCompileMemory = 200 << 20;
  EXPECT_THAT(run("keep 2000"),
              isError(RT_ERROR_LIMIT, "max_compile_memory (200M), and was stopped in 'keep-pass'"));
  EXPECT_EQ(outputOf("echo alive"), "alive");
  options.maxCompileMemory = 1;
  EXPECT_THAT(run("pid"), isError(RT_ERROR_LIMIT, "max_compile_memory"));
}

TEST_F(Worker, RunningOutOfMemoryIsNoCrash) {
  EXPECT_THAT(run("refused"), isError(RT_ERROR_OUT_OF_MEMORY, "in 'refused-pass'"));
}

TEST_F(Worker, IsRetiredOnceLarge) {
  pid_t large = std::stoi(outputOf("keep 300"));
  EXPECT_NE(kill(large, 0), 0);
  EXPECT_NE(workerPid(), large);
}

TEST_F(Worker, SourceSizeIsLimited) {
  options.maxSourceSize = 8;
  EXPECT_EQ(outputOf("echo 123"), "123");
  EXPECT_THAT(run("echo 1234"),
              isError(RT_ERROR_LIMIT, "<source> is larger than max_source_size (8)"));
  options.schedule = "123456789";
  EXPECT_THAT(run("pid"), isError(RT_ERROR_LIMIT, "<schedule> is larger"));
}

TEST_F(Worker, AModuleIsNotSource) {
  EXPECT_THAT(run(std::string(format::kMagic)), isError(RT_ERROR_COMPILE, "must be loaded"));
}

TEST_F(Worker, WhatItPrintsIsAWarning) {
  for (size_t size : {5, 1000000}) {
    CompileReply reply = run("print " + std::to_string(size));
    EXPECT_TRUE(reply.warnings == std::vector{std::string(size, 'o')}) << size;
    EXPECT_FALSE(reply.cacheable);
  }
  EXPECT_THAT(run("pid").warnings, ElementsAre());
}

TEST_F(Worker, FollowsTheHostsFolder) {
  const fs::path before = fs::current_path();
  EXPECT_EQ(outputOf("folder"), before);
  fs::current_path(scratch);
  EXPECT_EQ(outputOf("folder"), scratch);
  fs::current_path(before);
}

TEST_F(Worker, BothModesGiveABigStackAndDefaultRounding) {
  for (const char *isolation : {"process", "none"}) {
    options.isolation = isolation;
    EXPECT_EQ(outputOf("stack 100"), "100");
    std::fesetround(FE_UPWARD);
    EXPECT_EQ(outputOf("rounding"), std::to_string(FE_TONEAREST));
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
  }
  EXPECT_EQ(workerPid(), getpid());
}

using Installation = ServiceTest;

TEST_F(Installation, FindsTheWorkerInEachLayout) {
  for (auto [lib, bin] : {std::pair{"package", "package"}, std::pair{"prefix/lib", "prefix/bin"},
                          std::pair{"usr/lib/x86_64-linux-gnu", "usr/bin"}}) {
    install("libruntime_compiler.so", scratch / lib);
    fs::path worker = install("rt-worker", scratch / bin);
    useCompilerIn(scratch / lib / "");
    EXPECT_EQ(fs::read_symlink("/proc/" + outputOf("pid") + "/exe"), worker);
  }
}

TEST_F(Installation, SaysWhatIsMissing) {
  useCompilerIn(scratch);
  EXPECT_THAT(run("pid"), isError(RT_ERROR_UNAVAILABLE, "the compiler is not installed"));
  fs::path library = install("libruntime_compiler.so", scratch);
  EXPECT_THAT(run("pid"), isError(RT_ERROR_UNAVAILABLE, (scratch / "rt-worker").string()));
  fs::path worker = install("rt-worker", scratch);
  fs::permissions(worker, fs::perms::owner_read);
  EXPECT_THAT(run("pid"), isError(RT_ERROR_UNAVAILABLE, "Permission denied"));
  fs::permissions(worker, fs::perms::owner_all);
  writeFileAtomically(library, std::string(1000, 'x'));
  for (const char *isolation : {"process", "none"}) {
    options.isolation = isolation;
    EXPECT_THAT(run("pid"), isError(RT_ERROR_UNAVAILABLE, "invalid ELF header"));
  }
}

} // namespace
} // namespace rt
