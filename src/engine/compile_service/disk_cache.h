#pragma once

#include "artifact/compile_job.h"
#include "support/file.h"

#include <optional>
#include <string>
#include <string_view>

namespace rt {

/// A folder of artifacts named `<key>.rtm`. Processes share it without locks: an entry appears
/// whole, by a rename, and is validated when it is read. Trouble with the disk is only ever a miss.
class DiskCache {
public:
  /// Opens the folder that `options` name, and makes it if need be.
  explicit DiskCache(const Options &options);

  /// Why a folder that exists is not used, for the user to hear; otherwise empty.
  const std::string &warning() const { return warning_; }

  std::optional<CompileReply> find(const std::string &key) const;
  void store(const std::string &key, std::string_view artifact) const;

private:
  void shrinkTo(uint64_t size, const std::string &newest) const;

  FileDescriptor folder_;
  uint64_t maxSize_;
  std::string warning_;
};

} // namespace rt
