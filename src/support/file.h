// Files and descriptors. What fails throws an Error that names the path and the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <utility>

namespace rt {

class FileDescriptor {
public:
  FileDescriptor() = default;
  /// Takes over `descriptor`, which may be -1, and renumbers it if it is below `lowest`: in a host
  /// that has closed its stdio, a stray print must not land in a file or socket of ours.
  explicit FileDescriptor(int descriptor, int lowest = 3);
  FileDescriptor(FileDescriptor &&other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor &operator=(FileDescriptor &&other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

private:
  int descriptor_ = -1;
};

/// The text for an `errno` value.
std::string describeErrno(int number);

/// Reads a file or a pipe to its end, but stops once it has more than `limit` bytes.
std::string readFile(const std::string &path, uint64_t limit = UINT64_MAX);
/// The same for an open file, which messages call `name`.
std::string readAll(const FileDescriptor &file, const std::string &name,
                    uint64_t limit = UINT64_MAX);

/// Readers see the old file or the whole new one, and a failure leaves the old. A link is followed,
/// and a device or pipe is written in place.
void writeFileAtomically(const std::string &path, std::string_view bytes);

/// Writes a temporary file called `<name>.<digits>.tmp` in an open folder, and renames it to
/// `name`. Returns 0, or an `errno` value after removing the temporary.
int replaceFileIn(const FileDescriptor &folder, const std::string &name, std::string_view bytes,
                  mode_t mode);

} // namespace rt
