#include "program/importer.h"

#include "io/files.h"
#include "io/progress.h"
#include "program/library.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <thread>

namespace rt::cli {
namespace {

namespace fs = std::filesystem;

/// The importer exits with this plus an rt_code.
constexpr int kStatusBase = 100;

/// A file with no name, so that nothing is left behind however the process ends.
class ScratchFile {
public:
  ScratchFile() {
    const char *folder = std::getenv("TMPDIR");
    std::string name = std::string(folder && *folder != '\0' ? folder : "/tmp") + "/rt-XXXXXX";
    descriptor_ = mkstemp(name.data());
    if (descriptor_ < 0)
      throw Failure(Exit::File, "cannot make a temporary file like '" + name +
                                    "': " + std::generic_category().message(errno));
    unlink(name.c_str());
  }
  ~ScratchFile() { close(descriptor_); }
  ScratchFile(const ScratchFile &) = delete;
  ScratchFile &operator=(const ScratchFile &) = delete;

  int descriptor() const { return descriptor_; }
  std::string read() const { return readFile("/proc/self/fd/" + std::to_string(descriptor_)); }
  void write(std::string_view bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      ssize_t count =
          pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
      if (count < 0)
        throw Failure(Exit::File,
                      "cannot write a temporary file: " + std::generic_category().message(errno));
      done += count;
    }
  }

private:
  int descriptor_;
};

bool isOnnx(std::string_view name, std::string_view bytes) {
  std::string extension = fs::path(name).extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return bytes.starts_with('\x08') || extension == ".onnx";
}

bool isTorchDialect(std::string_view bytes) {
  constexpr std::string_view kType = "!torch.";
  for (size_t at = bytes.find(kType); at != std::string_view::npos;
       at = bytes.find(kType, at + 1)) {
    std::string_view line = bytes.substr(0, at);
    line.remove_prefix(line.rfind('\n') + 1);
    if (bytes.starts_with("ML\xefR") || line.find("//") == std::string_view::npos)
      return true;
  }
  return false;
}

/// The folder above this program's: a prefix, or the build tree.
fs::path findPrefix() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

std::string findImporter() {
  std::error_code ignored;
  fs::path script = findPrefix() / "share/libruntime/_importer/__main__.py";
  if (!fs::exists(script, ignored))
    throw Failure(Exit::Internal, "the importer, " + quote(script.string()) + ", is missing");
  return script;
}

std::vector<std::string> pythonsToTry() {
  if (const char *chosen = std::getenv("RT_PYTHON"); chosen && *chosen != '\0')
    return {chosen};
  std::error_code ignored;
  // On another machine, anything might be at the builder's path.
  if (fs::exists(findPrefix() / "CMakeCache.txt", ignored) && fs::exists(RT_BUILD_PYTHON, ignored))
    return {RT_BUILD_PYTHON, "python3"};
  return {"python3"};
}

/// The status from waitpid, or nothing if the program cannot start.
std::optional<int> runAndWait(std::vector<std::string> words, const ScratchFile &input,
                              const ScratchFile &output, const ScratchFile &messages) {
  std::vector<char *> argv;
  argv.reserve(words.size() + 1);
  for (std::string &word : words)
    argv.push_back(word.data());
  argv.push_back(nullptr);

  std::signal(SIGCHLD, SIG_DFL); // if it was inherited as ignored, the status would be lost
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return std::nullopt;

  Progress progress;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    progress.show("torch-mlir");
  }
  return status;
}

std::string describeEnding(int status) {
  if (WIFEXITED(status))
    return "exit status " + std::to_string(WEXITSTATUS(status));
  const char *name = sigabbrev_np(WTERMSIG(status));
  return name ? "SIG" + std::string(name) : "signal " + std::to_string(WTERMSIG(status));
}

} // namespace

bool needsImport(std::string_view name, std::string_view bytes) {
  return isOnnx(name, bytes) || isTorchDialect(bytes);
}

std::string importSource(const std::string &path, const std::string &name, std::string bytes,
                         const std::string &maxSeconds) {
  // A file goes by its path, which is where its external weights are. A pipe can be read only once.
  std::error_code ignored;
  const bool isFile =
      path != "-" && !path.starts_with("/dev/") && fs::is_regular_file(path, ignored);
  const std::string source = isFile ? fs::absolute(path).string() : "-";
  const std::string importer = findImporter();
  std::string lack;
  for (const std::string &python : pythonsToTry()) {
    ScratchFile input, output, messages;
    if (isFile)
      std::string().swap(bytes);
    input.write(bytes);
    std::optional<int> status =
        runAndWait({python, importer, source, name, maxSeconds}, input, output, messages);
    if (status == 0)
      return output.read();

    std::string message(trim(messages.read()));
    int code = status && WIFEXITED(*status) ? WEXITSTATUS(*status) - kStatusBase : 0;
    if (!status)
      message = name + ": importing it needs Python, and " + quote(python) +
                " cannot be started. With one that can: pip install 'libruntime[onnx]'";
    else if (code <= RT_OK || code > RT_ERROR_UNAVAILABLE)
      throw Failure(Exit::Internal,
                    name + ": the importer crashed (" + describeEnding(*status) + ")\n" + message);
    else if (code != RT_ERROR_UNAVAILABLE)
      throwIfError(rt_error_create(static_cast<rt_code>(code), message.c_str()));
    lack = lack.empty() ? message : lack;
  }
  throw Failure(Exit::Internal, lack + "\nnote: RT_PYTHON chooses which Python imports");
}

} // namespace rt::cli
