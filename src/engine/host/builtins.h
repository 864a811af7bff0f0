// The functions that a module may declare without the host binding them.
#pragma once

#include "artifact/artifact.h"

#include <string>
#include <string_view>

namespace rt {

/// What MLIR puts before the name of a function that takes pointers to descriptors.
inline constexpr std::string_view kCInterfacePrefix = "_mlir_ciface_";

/// Null unless there is one with this name whose type fits the declaration.
void *findBuiltin(const Import &import);

/// The type of the built-in function with this name, as MLIR writes it, or nothing.
std::string describeBuiltin(const Import &import);

} // namespace rt
