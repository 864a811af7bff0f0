#pragma once

#include "support/error.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace rt {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// Matches a function that throws an Error with this code, and this text in its message.
inline auto failsWith(rt_code code, const std::string &text) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::code, code),
                                               testing::Property(&Error::what, HasSubstr(text))));
}

inline std::vector<fs::path> filesIn(const fs::path &folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

/// Gives each test an empty folder of its own.
class ScratchTest : public testing::Test {
protected:
  ScratchTest() {
    std::string pattern = fs::temp_directory_path() / "rt test é XXXXXX";
    scratch = fs::canonical(mkdtemp(pattern.data()));
  }
  ~ScratchTest() override { fs::remove_all(scratch); }

  fs::path scratch;
};

} // namespace rt
