#include "io/files.h"

#include "failure.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

namespace rt::cli {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, CloseFile>;

/// For a file that does not exist, a neighbour with nearly its name.
std::string suggestFile(const fs::path &path) {
  constexpr size_t kMostNeighbours = 10'000;
  std::vector<std::string> names;
  std::error_code failed;
  for (fs::directory_iterator entry(path.has_parent_path() ? path.parent_path() : ".", failed), end;
       !failed && entry != end && names.size() < kMostNeighbours; entry.increment(failed))
    if (entry->path().filename() != path.filename())
      names.push_back(entry->path().filename());
  std::ranges::sort(names);
  return didYouMean(path.filename().string(), {names.begin(), names.end()});
}

[[noreturn]] void failTo(const std::string &action, const std::string &path, int error = errno) {
  throw Failure(Exit::File, "cannot " + action + " " + quote(path) + ": " +
                                std::generic_category().message(error) +
                                (action == "read" && error == ENOENT ? suggestFile(path) : ""));
}

/// Writing through a link must leave the link in place, even if it dangles.
fs::path followLinks(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links)
    path = path.parent_path() / fs::read_symlink(path, ignored);
  return path;
}

mode_t modeOfNewFiles() {
  mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

void replaceFile(const std::string &path, std::string_view bytes, mode_t mode) {
  fs::path target = followLinks(path);
  std::string temporary = target.parent_path() / ".rt-XXXXXX";
  int descriptor = mkstemp(temporary.data());
  if (descriptor < 0)
    failTo("write", path);
  try {
    File file(fdopen(descriptor, "wb"));
    writeStream(file.get(), bytes, path);
    fchmod(descriptor, mode); // some file systems have no modes
    if (fsync(descriptor) != 0 || std::rename(temporary.c_str(), target.c_str()) != 0)
      failTo("write", path);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

} // namespace

std::string readFile(const std::string &path, uint64_t limit) {
  File opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  FILE *file = path == "-" ? stdin : opened.get();
  if (!file)
    failTo("read", path);
  auto requireRoom = [&](uint64_t size) {
    if (size > limit)
      throw Failure(Exit::Limit, "'" + path + "' is larger than " + formatSize(limit) + " bytes");
  };

  std::string bytes;
  struct stat status{};
  if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode)) {
    requireRoom(status.st_size);
    bytes.reserve(status.st_size);
  }
  std::array<char, 1 << 16> chunk{};
  while (std::feof(file) == 0) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file));
    if (std::ferror(file) != 0)
      failTo("read", path);
    requireRoom(bytes.size());
  }
  return bytes;
}

std::string nameOf(const std::string &path) { return path == "-" ? "<stdin>" : path; }

bool isStandardOutput(const std::string &path) { return path == "-" || path == "/dev/stdout"; }

void writeStream(FILE *stream, std::string_view bytes, const std::string &name) {
  if (!stream || std::fwrite(bytes.data(), 1, bytes.size(), stream) != bytes.size() ||
      std::fflush(stream) != 0)
    failTo("write", name);
}

void writeFile(const std::string &path, std::string_view bytes) {
  struct stat status{};
  if (isStandardOutput(path))
    writeStream(stdout, bytes, "standard output");
  else if (stat(path.c_str(), &status) != 0)
    replaceFile(path, bytes, modeOfNewFiles());
  else if (!S_ISREG(status.st_mode)) // a device or a pipe, which a rename would destroy
    writeStream(File(std::fopen(path.c_str(), "wb")).get(), bytes, path);
  else if (access(path.c_str(), W_OK) != 0)
    failTo("write", path);
  else
    replaceFile(path, bytes, status.st_mode & 0777);
}

void checkOutputPath(const std::string &output, const std::string &input) {
  if (output == "-")
    return;
  std::error_code ignored;
  if (fs::is_regular_file(output, ignored) && fs::equivalent(output, input, ignored))
    throw Failure(Exit::Usage, "the output '" + output + "' would overwrite the input");
  if (fs::is_directory(output, ignored))
    failTo("write", output, EISDIR);
  if (output.empty() || !fs::is_directory(fs::absolute(output).parent_path(), ignored))
    failTo("write", output, ENOENT);
}

} // namespace rt::cli
