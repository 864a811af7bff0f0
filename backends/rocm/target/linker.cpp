#include "linker.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

/// Debian's LLVM names Polly in the link-time optimizer that lld brings along, which never runs
/// here. This spares the build a package.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}

namespace rt::backends::rocm {

llvm::Expected<std::string> linkCodeObject(llvm::StringRef object) {
  // lld reads and writes only files.
  llvm::SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("rt-link", folder))
    return llvm::createStringError("cannot make a temporary folder to link in: " + error.message());
  const llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::ignore = llvm::sys::fs::make_absolute(folder);
  const std::string input = (folder + "/kernels.o").str();
  const std::string output = (folder + "/kernels.hsaco").str();

  std::error_code error;
  llvm::raw_fd_ostream file(input, error);
  if (!error) {
    file << object;
    file.close();
    error = file.error();
    file.clear_error();
  }
  if (error)
    return llvm::createFileError(input, error);

  static std::mutex linking;
  const std::scoped_lock lock(linking);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result = lld::lldMain(
      {"ld.lld", "-shared", "--no-undefined", "--threads=1", input.c_str(), "-o", output.c_str()},
      stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return llvm::createStringError(messages);
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked)
    return llvm::createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

} // namespace rt::backends::rocm
