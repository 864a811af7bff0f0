#pragma once

#include "llvm/ADT/StringRef.h"

namespace rt {

/// Whether the engine defines this symbol for the objects that it loads.
bool isRuntimeSymbol(llvm::StringRef name);

} // namespace rt
