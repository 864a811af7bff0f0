#include "engine/compile_service/build_id.h"

#include "support/file.h"

#include <cstring>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rt {
namespace {

template <typename T>
bool readAt(const FileDescriptor &file, uint64_t offset, T &value) {
  return pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

std::string findInNotes(const FileDescriptor &file, const Elf64_Phdr &segment) {
  struct {
    Elf64_Nhdr header;
    char name[4];
    char description[64];
  } note{};
  auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  for (uint64_t at = 0; at < segment.p_filesz && readAt(file, segment.p_offset + at, note);
       at += sizeof note.header + padded(note.header.n_namesz) + padded(note.header.n_descsz))
    if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_descsz <= sizeof note.description &&
        std::memcmp(note.name, ELF_NOTE_GNU, sizeof note.name) == 0)
      return {note.description, note.header.n_descsz};
  return {};
}

} // namespace

std::string readBuildId(const std::filesystem::path &library) {
  FileDescriptor file(open(library.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  if (readAt(file, 0, header) && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0) {
    for (uint64_t i = 0; i < header.e_phnum; ++i) {
      Elf64_Phdr segment{};
      if (readAt(file, header.e_phoff + i * sizeof segment, segment) && segment.p_type == PT_NOTE)
        if (std::string id = findInNotes(file, segment); !id.empty())
          return id;
    }
  }
  struct stat status{};
  if (fstat(file.get(), &status) != 0)
    return {};
  return std::to_string(status.st_size) + " " + std::to_string(status.st_mtim.tv_sec) + "." +
         std::to_string(status.st_mtim.tv_nsec);
}

} // namespace rt
