#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace rt {

/// Respells what older and newer versions of MLIR write differently for ops that ours also has.
/// Every line keeps its number.
std::string translateOtherSyntax(llvm::StringRef text);

} // namespace rt
