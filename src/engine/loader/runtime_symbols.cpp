#include "engine/loader/runtime_symbols.h"

// AArch64 has instructions for them, so its libgcc has none.
#if defined(__aarch64__)
#define RT_WITHOUT_F16_HELPERS
#endif

// Each is declared under a name of ours and with no type, since only its address is wanted. The
// linker finds it in libm, libc, libgcc or bfloat_helpers.cpp.
#define RT_SYMBOL(name)                                                                            \
  extern "C" [[gnu::visibility("default")]] void runtimeSymbol##name() asm(#name);
#include "artifact/runtime_symbols.def"
#undef RT_SYMBOL

namespace rt {

void *findRuntimeSymbol(std::string_view name) {
  struct Symbol {
    std::string_view name;
    void (*address)();
  };
  static constexpr Symbol kSymbols[] = {
#define RT_SYMBOL(name) {#name, runtimeSymbol##name},
#include "artifact/runtime_symbols.def"
#undef RT_SYMBOL
  };
  for (const Symbol &symbol : kSymbols)
    if (symbol.name == name)
      return reinterpret_cast<void *>(symbol.address);
  return nullptr;
}

} // namespace rt
