#include "engine/loader/runtime_symbols.h"
#include "engine/memory/allocator.h"
#include "engine/memory/ledger.h"
#include "engine/threads/cgroups.h"
#include "engine/threads/cpu_count.h"
#include "support/error.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

/// A process's files and its control groups, in a folder.
class Cgroups : public testing::Test {
protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string &file, const std::string &text) {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text;
  }

  void mount(const std::string &group, const std::string &folder, const std::string &filesystem) {
    mounts_ += "35 24 0:30 " + group + " " + (root_ / folder).string() + " rw,nosuid shared:9 - " +
               filesystem + "\n";
    write("self/mountinfo", mounts_);
  }

  void setVersion1Quota(const std::string &folder, const std::string &quota) {
    write(folder + "/cpu.cfs_quota_us", quota + "\n");
    write(folder + "/cpu.cfs_period_us", "100000\n");
  }

  std::optional<int64_t> limitOf(const std::string &membership) {
    write("self/cgroup", membership);
    return rt::cgroupCpuLimit(root_ / "self");
  }

private:
  std::filesystem::path root_ = testing::TempDir() + "cgroups" + std::to_string(getpid());
  std::string mounts_ = "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n";
};

TEST_F(Cgroups, Version2GivesTheTightestOfAGroupAndItsParentsRoundedUp) {
  mount("/", R"(two\040words)", "cgroup2 cgroup2 rw,nsdelegate");
  write("two words/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(limitOf("0::/a/b\n"), std::nullopt);
  write("two words/a/cpu.max", "250000 100000\n");
  EXPECT_EQ(limitOf("0::/a/b\n"), 3);
  write("two words/a/b/cpu.max", "100000 50000\n");
  EXPECT_EQ(limitOf("0::/a/b\n"), 2);
  EXPECT_EQ(limitOf("0::/\n"), std::nullopt);
  write("two words/cpu.max", "1000 100000\n"); // the root of a container's namespace
  EXPECT_EQ(limitOf("0::/\n"), 1);
}

TEST_F(Cgroups, Version1IsFoundWhereverItIsMounted) {
  mount("/", "cpuset", "cgroup cgroup rw,cpuset");
  mount("/", "cpu,cpuacct", "cgroup cgroup rw,cpuacct,cpu");
  mount("/", "unified", "cgroup2 cgroup2 rw");
  const std::string membership = "5:cpuset:/other\n4:cpuacct,cpu:/job:1\n0::/job:1\n";
  setVersion1Quota("cpuset/job:1", "100000");
  setVersion1Quota("cpu,cpuacct/other", "100000");
  setVersion1Quota("cpu,cpuacct/job:1", "-1");
  EXPECT_EQ(limitOf(membership), std::nullopt);
  setVersion1Quota("cpu,cpuacct/job:1", "400000");
  EXPECT_EQ(limitOf(membership), 4);
}

TEST_F(Cgroups, AContainerSeesItsOwnGroupAtTheMountPoint) {
  mount("/docker/1", "cpu", "cgroup cgroup ro,cpu");
  setVersion1Quota("cpu", "600000");
  setVersion1Quota("cpu/inner", "150000");
  EXPECT_EQ(limitOf("4:cpu:/docker/1\n"), 6);
  EXPECT_EQ(limitOf("4:cpu:/docker/1/inner\n"), 2);
  EXPECT_EQ(limitOf("4:cpu:/docker/12\n"), std::nullopt);
}

TEST_F(Cgroups, FilesThatAreMissingOrMalformedSetNoLimit) {
  EXPECT_EQ(limitOf("0::/a\n"), std::nullopt);
  mount("/", "two", "cgroup2");
  for (const char *text : {"", "100000", "100000 0", "-5 100000", "many 100000"}) {
    write("two/a/cpu.max", text);
    EXPECT_EQ(limitOf("0::/a\nnonsense"), std::nullopt) << text;
  }
}

TEST(CpuCount, FollowsAffinity) {
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(rt::usableCpuCount(), 1);
  sched_setaffinity(0, sizeof all, &all);
}

template <typename Float>
uint32_t toBf16(Float value) {
  void *helper = rt::findRuntimeSymbol(sizeof(Float) == 4 ? "__truncsfbf2" : "__truncdfbf2");
  return std::bit_cast<uint32_t>(reinterpret_cast<float (*)(Float)>(helper)(value)) & 0xffff;
}

TEST(Bf16Helpers, RoundToNearestEvenAtEveryTie) {
  auto valueOf = [](uint32_t bits) {
    return bits == 0x7f80 ? 0x1p128 : double{std::bit_cast<float>(bits << 16)};
  };
  for (uint32_t low = 0; low < 0x7f80; ++low) {
    double tie = (valueOf(low) + valueOf(low + 1)) / 2;
    uint32_t even = low + (low & 1);
    ASSERT_EQ(toBf16(valueOf(low)), low);
    ASSERT_EQ(toBf16(tie), even);
    ASSERT_EQ(toBf16(std::nextafter(tie, 0.0)), low);
    ASSERT_EQ(toBf16(-std::nextafter(tie, INFINITY)), 0x8000 + low + 1);
    ASSERT_EQ(toBf16(static_cast<float>(tie)), even);
    ASSERT_EQ(toBf16(std::nextafter(static_cast<float>(tie), INFINITY)), low + 1);
  }
  EXPECT_EQ(toBf16(1e300), 0x7f80u);
  EXPECT_GT(toBf16(std::bit_cast<float>(0x7f800001)), 0x7f80u); // still a NaN
}

TEST(Allocator, CachesWithinABound) {
  auto allocator = std::make_shared<rt::Allocator>();
  auto isMapped = [](char *data) {
    return msync(data - reinterpret_cast<uintptr_t>(data) % rt::pageSize(), 1, MS_ASYNC) == 0;
  };
  char *first = allocator->allocate(1 << 20)->data();
  EXPECT_TRUE(isMapped(first));
  EXPECT_EQ(allocator->allocate((1 << 20) - 100)->data(), first);

  auto mappedBytes = [] {
    uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * rt::pageSize();
  };
  uint64_t before = mappedBytes();
  for (uint64_t megabytes = 1; megabytes <= 64; ++megabytes)
    ASSERT_TRUE(allocator->allocate(megabytes << 20));
  EXPECT_LT(mappedBytes() - before, uint64_t{140} << 20); // twice the most that was in use
  EXPECT_FALSE(allocator->allocate(uint64_t{1} << 56));
}

TEST(Ledger, KnowsItsBlocksAndItsLimit) {
  auto allocator = std::make_shared<rt::Allocator>();
  rt::Ledger call(*allocator, 100000);
  std::vector<char *> blocks;
  for (int i = 0; i < 100; ++i) {
    blocks.push_back(call.allocate(1000, 64 << i % 8));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(blocks.back()) % (64 << i % 8), 0u);
  }
  EXPECT_THROW(call.allocate(1), rt::Error);
  EXPECT_FALSE(call.release(blocks[0] + 64));
  EXPECT_TRUE(call.release(blocks[0]));
  EXPECT_FALSE(call.release(blocks[0]));

  char *ofTask = nullptr;
  call.share();
  {
    rt::Ledger task(&call);
    EXPECT_TRUE(task.release(blocks[99]));
    ofTask = task.allocate(1500);
    EXPECT_THROW(task.allocate(501), rt::Error);
  }
  call.unshare();
  EXPECT_THROW(call.allocate(501), rt::Error);
  EXPECT_TRUE(call.release(ofTask));
  EXPECT_NE(call.allocate(2000), nullptr);
}

} // namespace
