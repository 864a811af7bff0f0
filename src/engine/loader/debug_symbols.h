// Makes generated code show by name in gdb and in perf.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

/// An object's code, where it lies in memory.
struct LoadedCode {
  struct Function {
    std::string name;
    uint64_t address;
    uint64_t size;
  };
  std::vector<Function> functions;
  /// Its .eh_frame.
  std::string_view unwindTable;
};

/// While it lives, a debugger knows the functions and can unwind through them. If $RT_PERF_MAP is
/// 1, they are also added to perf's map of this process.
class DebugSymbols {
public:
  explicit DebugSymbols(const LoadedCode &code);
  DebugSymbols(const DebugSymbols &) = delete;
  DebugSymbols &operator=(const DebugSymbols &) = delete;
  ~DebugSymbols();

  /// The `jit_code_entry` of gdb's JIT interface.
  struct Entry {
    Entry *next = nullptr;
    Entry *previous = nullptr;
    const char *file = nullptr;
    uint64_t size = 0;
  };

private:
  std::string file_;
  Entry entry_;
};

} // namespace rt
