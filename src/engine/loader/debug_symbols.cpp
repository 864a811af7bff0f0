#include "engine/loader/debug_symbols.h"

#include "engine/threads/per_process.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <elf.h>
#include <fcntl.h>
#include <mutex>
#include <sstream>
#include <sys/stat.h>
#include <unistd.h>

namespace rt {

/// gdb's `jit_descriptor`.
struct JitDescriptor {
  enum Action : uint32_t { None, Register, Unregister };
  uint32_t version = 1;
  Action action = None;
  DebugSymbols::Entry *relevant = nullptr;
  DebugSymbols::Entry *first = nullptr;
};

// gdb finds these two by name in each library. They are not exported, so the list is ours alone,
// whatever other JIT the process has.
[[gnu::used]] JitDescriptor jitDescriptor asm("__jit_debug_descriptor");
void notifyDebugger() asm("__jit_debug_register_code");
[[gnu::used, gnu::noinline]] void notifyDebugger() {
  asm volatile("" : : "r"(&jitDescriptor) : "memory");
}

namespace {

#if defined(__aarch64__)
constexpr Elf64_Half kMachine = EM_AARCH64;
#else
constexpr Elf64_Half kMachine = EM_X86_64;
#endif

std::mutex &listMutex() {
  // Never destroyed, since a module may outlive static objects.
  static auto *mutex = new PerProcess<std::mutex>;
  return mutex->get();
}

template <typename T>
std::string_view bytesOf(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

/// An ELF file with symbols and unwind tables, whose code is not in it but at its address.
std::string symbolFile(const LoadedCode &code) {
  enum Section : Elf64_Half { Null, Text, UnwindTable, Symbols, Names, Count };
  uint64_t begin = UINT64_MAX, end = 0;
  for (const LoadedCode::Function &function : code.functions) {
    begin = std::min(begin, function.address);
    end = std::max(end, function.address + function.size);
  }
  std::string names(1, '\0');
  auto addName = [&](std::string_view name) {
    auto offset = static_cast<Elf64_Word>(names.size());
    names.append(name).push_back('\0');
    return offset;
  };
  std::string symbols(sizeof(Elf64_Sym), '\0');
  for (const auto &[name, address, size] : code.functions)
    symbols += bytesOf(Elf64_Sym{addName(name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_DEFAULT,
                                 Text, address - begin, size});

  std::array<Elf64_Shdr, Count> sections{};
  std::string contents;
  auto addSection = [&](Section index, std::string_view name, Elf64_Word type,
                        const auto &bytes) -> Elf64_Shdr & {
    Elf64_Shdr &section = sections[index];
    section.sh_name = addName(name);
    section.sh_type = type;
    section.sh_offset = sizeof(Elf64_Ehdr) + sizeof sections + contents.size();
    section.sh_size = bytes.size();
    contents += bytes;
    return section;
  };
  Elf64_Shdr &text = addSection(Text, ".text", SHT_NOBITS, std::string_view());
  text.sh_flags = SHF_ALLOC | SHF_EXECINSTR;
  text.sh_addr = begin;
  text.sh_size = end - begin;
  Elf64_Shdr &table = addSection(Symbols, ".symtab", SHT_SYMTAB, symbols);
  table.sh_link = Names;
  table.sh_info = 1; // the first that is not local
  table.sh_entsize = sizeof(Elf64_Sym);
  Elf64_Shdr &unwind = addSection(UnwindTable, ".eh_frame", SHT_PROGBITS, code.unwindTable);
  unwind.sh_flags = SHF_ALLOC;
  unwind.sh_addr = reinterpret_cast<uintptr_t>(code.unwindTable.data());
  addSection(Names, ".strtab", SHT_STRTAB, names);

  Elf64_Ehdr header{};
  std::ranges::copy(std::string_view(ELFMAG), header.e_ident);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_version = header.e_ident[EI_VERSION] = EV_CURRENT;
  header.e_type = ET_REL;
  header.e_machine = kMachine;
  header.e_shoff = header.e_ehsize = sizeof header;
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = Count;
  header.e_shstrndx = Names;

  std::string file;
  file.reserve(sizeof header + sizeof sections + contents.size());
  file.append(bytesOf(header)).append(bytesOf(sections)).append(contents);
  return file;
}

/// perf fixes the path. Others may write to /tmp, so only a plain file of our own is appended to.
void addToPerfMap(const LoadedCode &code) {
  std::ostringstream lines;
  lines.imbue(std::locale::classic());
  for (auto [name, address, size] : code.functions) {
    std::ranges::replace(name, '\n', ' ');
    lines << std::hex << address << ' ' << size << ' ' << name << '\n';
  }
  std::string text = lines.str(), path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  int file =
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (file < 0)
    return;
  struct stat status{};
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
      status.st_nlink == 1)
    std::ignore = write(file, text.data(), text.size());
  close(file);
}

void announce(JitDescriptor::Action action, DebugSymbols::Entry &entry) {
  jitDescriptor.action = action;
  jitDescriptor.relevant = &entry;
  notifyDebugger();
}

} // namespace

DebugSymbols::DebugSymbols(const LoadedCode &code)
    : file_(symbolFile(code)), entry_{.file = file_.data(), .size = file_.size()} {
  if (const char *asked = secure_getenv("RT_PERF_MAP"); asked && std::string_view(asked) == "1")
    addToPerfMap(code);
  std::scoped_lock lock(listMutex());
  entry_.next = jitDescriptor.first;
  if (entry_.next)
    entry_.next->previous = &entry_;
  jitDescriptor.first = &entry_;
  announce(JitDescriptor::Register, entry_);
}

DebugSymbols::~DebugSymbols() {
  std::scoped_lock lock(listMutex());
  (entry_.previous ? entry_.previous->next : jitDescriptor.first) = entry_.next;
  if (entry_.next)
    entry_.next->previous = entry_.previous;
  announce(JitDescriptor::Unregister, entry_);
}

} // namespace rt
