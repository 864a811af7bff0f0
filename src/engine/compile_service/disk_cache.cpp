#include "engine/compile_service/disk_cache.h"

#include "artifact/artifact.h"
#include "engine/compile_service/cache_key.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <dirent.h>
#include <fcntl.h>
#include <filesystem>
#include <memory>
#include <sys/stat.h>
#include <unistd.h>

namespace rt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".rtm";
/// A temporary file this old was left by a process that died.
constexpr time_t kAbandonedSeconds = 3600;
/// A folder whose own listing is this small (some hundreds of names) is measured on every store.
constexpr off_t kSmallListingBytes = 64 << 10;

fs::path chooseFolder(const Options &options) {
  auto variable = [](const char *name) {
    const char *value = secure_getenv(name);
    return fs::path(value ? value : "");
  };
  if (!options.cacheDir.empty())
    return options.cacheDir;
  if (fs::path folder = variable("RT_CACHE_DIR"); !folder.empty())
    return folder;
  if (fs::path base = variable("XDG_CACHE_HOME"); base.is_absolute())
    return base / "libruntime";
  if (fs::path home = variable("HOME"); home.is_absolute())
    return home / ".cache" / "libruntime";
  return {};
}

FileDescriptor openOrMakeFolder(const fs::path &path) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
  if (int folder = open(path.c_str(), kFlags); folder >= 0 || errno != ENOENT)
    return FileDescriptor(folder);
  fs::path partial;
  for (const fs::path &part : path)
    mkdir((partial /= part).c_str(), 0700);
  return FileDescriptor(open(path.c_str(), kFlags));
}

/// Entries are machine code that will run, so nobody else may have had a hand in them.
bool isPrivate(const FileDescriptor &file, mode_t type) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// An entry, or a temporary on its way to being one. The folder may hold the user's files too.
bool isOurs(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kCacheKeyLength)
    return false;
  name.remove_prefix(kCacheKeyLength);
  return name == kExtension || (name.starts_with(kExtension) && name.ends_with(".tmp"));
}

struct Entry {
  std::pair<time_t, long> lastUse;
  uint64_t size;
  std::string name;
};

std::vector<Entry> listEntries(const FileDescriptor &folder) {
  std::vector<Entry> entries;
  int copy = openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  std::unique_ptr<DIR, decltype([](DIR *opened) { closedir(opened); })> listing(fdopendir(copy));
  if (!listing) {
    FileDescriptor unused(copy);
    return entries;
  }
  while (const dirent *item = readdir(listing.get())) {
    struct stat status{};
    if (isOurs(item->d_name) &&
        fstatat(folder.get(), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                         static_cast<uint64_t>(status.st_size),
                         item->d_name});
  }
  return entries;
}

} // namespace

DiskCache::DiskCache(const Options &options) : maxSize_(options.maxCacheSize) {
  fs::path path = chooseFolder(options);
  FileDescriptor folder = openOrMakeFolder(path);
  if (isPrivate(folder, S_IFDIR))
    folder_ = std::move(folder);
  else if (folder)
    warning_ = "the disk cache is not used, because other users can write to " +
               quote(path.native()) + "; set cache_dir to a private folder, or cache=false";
}

std::optional<CompileReply> DiskCache::find(const std::string &key) const {
  std::string name = key + std::string(kExtension);
  FileDescriptor file(
      openat(folder_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!isPrivate(file, S_IFREG))
    return std::nullopt;
  CompileReply reply;
  try {
    reply.output = readAll(file, name);
    reply.warnings = viewArtifact(reply.output).artifact.warnings;
  } catch (const Error &) {
    return std::nullopt; // the compile that follows replaces it
  }
  futimens(file.get(), nullptr); // marks it as used
  return reply;
}

void DiskCache::store(const std::string &key, std::string_view artifact) const {
  struct stat listing{};
  if (fstat(folder_.get(), &listing) != 0)
    return;
  std::string name = key + std::string(kExtension);
  if (artifact.size() <= maxSize_)
    replaceFileIn(folder_, name, artifact, 0600);

  if (listing.st_size <= kSmallListingBytes)
    return shrinkTo(maxSize_, name);
  // Measuring a large folder costs more than a compile. The key serves as a die, so that all
  // processes together measure about once for each 1/256 of the size that they write, and each
  // measurement leaves room for 32 times that.
  if (std::hash<std::string>()(key) % (maxSize_ / 256 + 1) < artifact.size())
    shrinkTo(maxSize_ - maxSize_ / 8, name);
}

void DiskCache::shrinkTo(uint64_t size, const std::string &newest) const {
  std::vector<Entry> entries = listEntries(folder_);
  // File times are coarse, so they may not tell the newest entry from its neighbours.
  std::ranges::sort(entries, std::greater<>(), [&](const Entry &entry) {
    return std::pair(entry.name == newest, entry.lastUse);
  });
  const time_t now = time(nullptr);
  uint64_t total = 0;
  for (const Entry &entry : entries) {
    const bool remove = entry.name.ends_with(kExtension)
                            ? (total += entry.size) > size
                            : now - entry.lastUse.first > kAbandonedSeconds;
    if (remove)
      unlinkat(folder_.get(), entry.name.c_str(), 0);
  }
}

} // namespace rt
