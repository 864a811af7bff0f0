#include "helpers.h"
#include "support/file.h"

#include <sys/resource.h>

namespace rt {
namespace {

using Files = ScratchTest;

TEST_F(Files, ReplacingKeepsALinkAndThePermissions) {
  const std::string bytes(100000, '\0');
  writeFileAtomically(scratch / "real", "old");
  fs::permissions(scratch / "real", fs::perms::owner_all);
  fs::create_symlink("real", scratch / "link");
  writeFileAtomically(scratch / "link", bytes);
  EXPECT_EQ(readFile(scratch / "real"), bytes);
  EXPECT_EQ(fs::status(scratch / "real").permissions(), fs::perms::owner_all);
  EXPECT_EQ(filesIn(scratch).size(), 2U);
}

TEST_F(Files, AFailedWriteLeavesTheOldFile) {
  writeFileAtomically(scratch / "file", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  rlimit small{1 << 20, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { writeFileAtomically(scratch / "file", std::string(2 << 20, 'x')); },
              failsWith(RT_ERROR_IO, "File too large"));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(readFile(scratch / "file"), "old");
  EXPECT_EQ(filesIn(scratch).size(), 1U);
}

TEST_F(Files, ErrorsNameThePathAndTheCause) {
  EXPECT_THAT([&] { readFile(scratch / "absent"); },
              failsWith(RT_ERROR_NOT_FOUND, "absent': No such file"));
  EXPECT_THAT([&] { readFile(scratch); }, failsWith(RT_ERROR_IO, "Is a directory"));
  EXPECT_THAT([&] { writeFileAtomically(scratch, "x"); }, failsWith(RT_ERROR_IO, "Is a directory"));
  EXPECT_THAT([&] { writeFileAtomically(scratch / "a/b", "x"); },
              failsWith(RT_ERROR_NOT_FOUND, "cannot write"));
}

TEST_F(Files, ReadingStopsSoonAfterTheLimit) {
  writeFileAtomically(scratch / "file", std::string(1000000, 'x'));
  EXPECT_THAT(readFile(scratch / "file", 1000).size(),
              testing::AllOf(testing::Gt(1000U), testing::Lt(100000U)));
}

} // namespace
} // namespace rt
