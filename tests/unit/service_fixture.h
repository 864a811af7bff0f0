#pragma once

#include "engine/compile_service/compile_service.h"
#include "helpers.h"

#include <memory>

namespace rt {

MATCHER_P2(isError, code, text, "") {
  *result_listener << "whose code is " << arg.code << " and error is: " << arg.error;
  return arg.code == code && arg.error.find(text) != std::string::npos;
}

/// A CompileService whose compiler is mock_compiler.cpp.
class ServiceTest : public ScratchTest {
protected:
  ServiceTest() {
    useCompilerIn(mockFolder());
    options.cache = false;
  }

  static fs::path mockFolder() { return fs::canonical("/proc/self/exe").parent_path() / "mock"; }

  static void useCompilerIn(const fs::path &folder) {
    setenv("RT_COMPILER_DIR", folder.c_str(), /*replace=*/1);
  }

  /// Copies one of the mock's files into `folder`.
  static fs::path install(const std::string &name, const fs::path &folder) {
    fs::create_directories(folder);
    fs::copy_file(mockFolder() / name, folder / name);
    return folder / name;
  }

  CompileReply run(const std::string &source) { return service->run({source, options, ""}); }

  std::string outputOf(const std::string &source) {
    CompileReply reply = run(source);
    EXPECT_EQ(reply.code, RT_OK) << reply.error;
    return reply.output;
  }

  pid_t workerPid() { return std::stoi(outputOf("pid")); }

  Options options;
  std::unique_ptr<CompileService> service = std::make_unique<CompileService>();
};

} // namespace rt
