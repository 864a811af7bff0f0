#include "support/file.h"

#include "support/error.h"
#include "support/pages.h"
#include "support/text.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace rt {
namespace {

[[noreturn]] void fail(const char *action, const std::string &path, int number) {
  throw Error(number == ENOENT ? RT_ERROR_NOT_FOUND : RT_ERROR_IO,
              std::string("cannot ") + action + " " + quote(path) + ": " + describeErrno(number));
}

int writeAll(const FileDescriptor &file, std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (errno != EINTR)
      return errno;
  }
  return 0;
}

int writeInPlace(const std::string &path, std::string_view bytes) {
  FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file ? writeAll(file, bytes) : errno;
}

int replaceFile(const std::filesystem::path &path, std::string_view bytes, mode_t mode) {
  FileDescriptor folder(
      open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_PATH | O_CLOEXEC));
  return folder ? replaceFileIn(folder, path.filename(), bytes, mode) : errno;
}

} // namespace

FileDescriptor::FileDescriptor(int descriptor, int lowest) : descriptor_(descriptor) {
  if (descriptor >= 0 && descriptor < lowest) {
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, lowest);
    close(descriptor);
  }
}

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0)
    close(descriptor_);
}

std::string describeErrno(int number) { return std::generic_category().message(number); }

std::string readFile(const std::string &path, uint64_t limit) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file)
    fail("read", path, errno);
  return readAll(file, path, limit);
}

std::string readAll(const FileDescriptor &file, const std::string &name, uint64_t limit) {
  std::string bytes;
  struct stat status{};
  if (fstat(file.get(), &status) == 0 && static_cast<uint64_t>(status.st_size) <= limit)
    reserveLarge(bytes, status.st_size);
  std::array<char, 65536> chunk;
  while (bytes.size() <= limit) {
    ssize_t count = read(file.get(), chunk.data(), chunk.size());
    if (count == 0)
      break;
    if (count > 0)
      bytes.append(chunk.data(), count);
    else if (errno != EINTR)
      fail("read", name, errno);
  }
  return bytes;
}

void writeFileAtomically(const std::string &path, std::string_view bytes) {
  struct stat status{};
  int number = 0;
  if (stat(path.c_str(), &status) != 0) {
    number = replaceFile(path, bytes, 0666);
  } else if (S_ISREG(status.st_mode)) {
    std::error_code failure;
    std::filesystem::path target = std::filesystem::canonical(path, failure);
    number = failure ? failure.value() : replaceFile(target, bytes, status.st_mode & 0777);
  } else {
    number = writeInPlace(path, bytes);
  }
  if (number != 0)
    fail("write", path, number);
}

int replaceFileIn(const FileDescriptor &folder, const std::string &name, std::string_view bytes,
                  mode_t mode) {
  // A write past this limit raises SIGXFSZ, which would end the host.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur)
    return EFBIG;

  static std::atomic<uint32_t> counter;
  std::string temporary;
  FileDescriptor file;
  do {
    uint64_t unique = uint64_t{static_cast<uint32_t>(getpid())} << 32 | counter++;
    temporary = name.substr(0, 200) + "." + std::to_string(unique) + ".tmp";
    file = FileDescriptor(
        openat(folder.get(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  } while (!file && errno == EEXIST);
  if (!file)
    return errno;

  int number = writeAll(file, bytes);
  if (number == 0 && renameat(folder.get(), temporary.c_str(), folder.get(), name.c_str()) != 0)
    number = errno;
  if (number != 0)
    unlinkat(folder.get(), temporary.c_str(), 0);
  return number;
}

} // namespace rt
