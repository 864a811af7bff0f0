#include "artifact/artifact.h"
#include "engine/compile_service/build_id.h"
#include "engine/compile_service/cache_key.h"
#include "service_fixture.h"
#include "support/file.h"

#include <future>
#include <set>
#include <sys/resource.h>
#include <sys/stat.h>

namespace rt {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Cache : public ServiceTest {
protected:
  Cache() {
    options.cache = true;
    options.cacheDir = folder;
  }

  bool isReused(const std::string &source) { return outputOf(source) == outputOf(source); }

  uintmax_t totalSize() const {
    uintmax_t total = 0;
    for (const fs::path &file : filesIn(folder))
      total += fs::file_size(file);
    return total;
  }

  static void age(const fs::path &file, std::chrono::seconds by) {
    fs::last_write_time(file, fs::last_write_time(file) - by);
  }

  fs::path folder = scratch / "nested" / "cache";
};

TEST_F(Cache, AHitNeedsNoWorkerAndRepeatsTheWarnings) {
  useCompilerIn(scratch);
  install("libruntime_compiler.so", scratch);
  fs::path worker = install("rt-worker", scratch);
  const std::string first = outputOf("artifact");
  service = std::make_unique<CompileService>();
  fs::remove(worker);

  CompileReply hit = run("artifact");
  EXPECT_EQ(hit.output, first);
  EXPECT_THAT(hit.warnings, ElementsAre("careful"));
  EXPECT_EQ(run("artifact other").code, RT_ERROR_UNAVAILABLE);
}

TEST_F(Cache, IsPrivateToItsUser) {
  mode_t before = umask(0);
  outputOf("artifact");
  umask(before);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  fs::path entry = filesIn(folder).at(0);
  EXPECT_EQ(fs::status(entry).permissions(), fs::perms::owner_read | fs::perms::owner_write);

  fs::permissions(entry, fs::perms::all);
  const std::string exposed = readFile(entry);
  EXPECT_NE(outputOf("artifact"), exposed);

  fs::permissions(folder, fs::perms::all);
  EXPECT_THAT(run("artifact").warnings, ElementsAre("careful", HasSubstr("other users can write")));
  EXPECT_THAT(run("artifact").warnings, ElementsAre("careful"));
  EXPECT_FALSE(isReused("artifact"));
}

TEST_F(Cache, KeepsOnlyWhatCanBeRepeated) {
  EXPECT_FALSE(isReused("uncacheable"));
  EXPECT_EQ(run("reject").code, RT_ERROR_COMPILE);
  EXPECT_EQ(service->run({"artifact", options, "llvm"}).code, RT_OK);
  options.timePasses = true;
  EXPECT_FALSE(isReused("artifact"));
  options.timePasses = options.cache = false;
  EXPECT_FALSE(isReused("artifact"));
  EXPECT_THAT(filesIn(folder), ElementsAre());
}

TEST_F(Cache, ADamagedEntryIsCompiledAgain) {
  const std::string good = outputOf("artifact");
  fs::path entry = filesIn(folder).at(0);
  for (const std::string &damaged :
       {std::string(), good.substr(0, 40), std::string(good).replace(50, 1, "?")}) {
    writeFileAtomically(entry, damaged);
    const std::string again = outputOf("artifact");
    EXPECT_NO_THROW(readArtifact(again));
    EXPECT_EQ(readFile(entry), again);
  }
  fs::remove(entry);
  mkfifo(entry.c_str(), 0600); // opening this must not block
  EXPECT_TRUE(isReused("artifact"));
}

TEST_F(Cache, AFolderThatCannotBeMadeFailsNothing) {
  writeFileAtomically(scratch / "nested", "a file in the way");
  EXPECT_FALSE(isReused("artifact"));
}

TEST_F(Cache, AFullDiskFailsNothing) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  rlimit small{1 << 20, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_FALSE(isReused("artifact " + std::string(2 << 20, 'x')));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(filesIn(folder), ElementsAre());
}

TEST_F(Cache, RemovesWhatWasUnusedLongest) {
  options.maxCacheSize = 25000;
  auto source = [](char letter) { return "artifact " + std::string(10000, letter); };
  const std::string a = outputOf(source('a'));
  age(filesIn(folder).at(0), 100s);
  const std::string b = outputOf(source('b'));
  for (const fs::path &entry : filesIn(folder))
    age(entry, 100s);
  EXPECT_EQ(outputOf(source('a')), a);

  EXPECT_TRUE(isReused(source('c')));
  EXPECT_EQ(filesIn(folder).size(), 2U);
  EXPECT_EQ(outputOf(source('a')), a);
  EXPECT_NE(outputOf(source('b')), b);
  EXPECT_FALSE(isReused("artifact " + std::string(30000, 'x')));
  EXPECT_LE(totalSize(), 25000U);
}

TEST_F(Cache, StaysBoundedWithThousandsOfEntries) {
  options.maxCacheSize = 2 << 20;
  for (int i = 0; i < 3000; ++i)
    outputOf("artifact " + std::to_string(i) + std::string(1000, 'x'));
  EXPECT_LE(totalSize(), options.maxCacheSize);
  EXPECT_GT(totalSize(), options.maxCacheSize / 2);
}

TEST_F(Cache, RemovesAbandonedTemporariesButNoFileOfTheUsers) {
  outputOf("artifact");
  const std::string entry = filesIn(folder).at(0);
  for (const fs::path &file :
       {folder / "model.rtm", folder / "a.tmp", fs::path(entry + ".1.tmp")}) {
    writeFileAtomically(file, "old");
    age(file, 2h);
  }
  writeFileAtomically(entry + ".2.tmp", "being written");
  options.maxCacheSize = 0;
  outputOf("artifact other");
  EXPECT_THAT(filesIn(folder), testing::UnorderedElementsAre(folder / "model.rtm", folder / "a.tmp",
                                                             entry + ".2.tmp"));
}

TEST_F(Cache, CanBeSharedWhileItEvicts) {
  options.maxCacheSize = 300000;
  std::vector<std::future<void>> users(4);
  for (auto &user : users)
    user = std::async(std::launch::async, [&] {
      CompileService own;
      for (int i = 0; i < 100; ++i) {
        const std::string constants(100000, static_cast<char>('a' + i % 5));
        CompileReply reply = own.run({"artifact " + constants, options, ""});
        EXPECT_TRUE(readArtifact(reply.output).variants.at(0).constants == constants);
      }
    });
  for (auto &user : users)
    user.get();
  EXPECT_LE(totalSize(), options.maxCacheSize);
}

TEST_F(Cache, FindsItsFolderInTheEnvironment) {
  options.cacheDir.clear();
  unsetenv("RT_CACHE_DIR");
  unsetenv("XDG_CACHE_HOME");
  for (auto [variable, below] :
       {std::pair{"HOME", ".cache/libruntime"}, std::pair{"XDG_CACHE_HOME", "libruntime"},
        std::pair{"RT_CACHE_DIR", ""}}) {
    setenv(variable, (scratch / variable).c_str(), /*replace=*/1);
    outputOf("artifact");
    EXPECT_EQ(filesIn(scratch / variable / below).size(), 1U) << variable;
  }
}

TEST_F(Cache, ANewBuildOfTheCompilerMissesAndGetsANewWorker) {
  useCompilerIn(scratch);
  fs::path library = install("libruntime_compiler.so", scratch);
  install("rt-worker", scratch);
  const std::string first = outputOf("artifact");

  const std::string id = readBuildId(library);
  age(library, 100s);
  EXPECT_EQ(readBuildId(library), id);
  std::string bytes = readFile(library);
  ++bytes.at(bytes.find(id));
  writeFileAtomically(library, bytes);

  auto compiledBy = [](const std::string &artifact) {
    return readArtifact(artifact).variants.at(0).objects.at(0);
  };
  EXPECT_NE(compiledBy(outputOf("artifact")), compiledBy(first));
}

std::string keyWith(const char *option, const char *value, const std::string &source = "source") {
  OptionSettings settings;
  settings.set(option, value);
  CompileRequest request{source, {}, ""};
  settings.applyTo(request.options);
  return cacheKey(request, "build");
}

TEST(CacheKey, CoversWhatShapesTheOutput) {
  const std::vector<std::string> keys{keyWith("cache", "1"),
                                      keyWith("cache", "1", "source "),
                                      keyWith("pipeline", "cse"),
                                      keyWith("schedule", "s"),
                                      keyWith("schedule", "", "ssource"),
                                      keyWith("source_name", "s"),
                                      keyWith("schedule_name", "s"),
                                      keyWith("target", "a,b"),
                                      keyWith("target", "ab"),
                                      keyWith("strict_fp", "1"),
                                      keyWith("checks", "0"),
                                      keyWith("opt_level", "0"),
                                      keyWith("probe", "1"),
                                      keyWith("max_nesting", "1")};
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
}

TEST(CacheKey, CoversNothingElse) {
  for (auto [option, value] : {std::pair{"threads", "2"}, std::pair{"isolation", "none"},
                               std::pair{"load", "0"}, std::pair{"libraries", "a.so"},
                               std::pair{"max_compile_seconds", "5"}, std::pair{"checks", "on"}})
    EXPECT_EQ(keyWith(option, value), keyWith("cache", "1")) << option;
}

} // namespace
} // namespace rt
