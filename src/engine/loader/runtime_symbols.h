#pragma once

#include <string_view>

namespace rt {

/// The address of a symbol in runtime_symbols.def, or null for any other.
void *findRuntimeSymbol(std::string_view name);

} // namespace rt
