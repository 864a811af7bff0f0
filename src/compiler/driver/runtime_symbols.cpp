#include "compiler/driver/runtime_symbols.h"

#include "artifact/abi.h"

#include "llvm/ADT/StringSet.h"

namespace rt {

bool isRuntimeSymbol(llvm::StringRef name) {
  static const llvm::StringSet<> symbols{
      abi::kConstantsSymbol,
      abi::kImportsSymbol,
      abi::kCurrentFrameSymbol,
      "_GLOBAL_OFFSET_TABLE_", // the linker's
#define RT_SYMBOL(name) #name,
#include "artifact/runtime_symbols.def"
#undef RT_SYMBOL
  };
  return symbols.contains(name);
}

} // namespace rt
