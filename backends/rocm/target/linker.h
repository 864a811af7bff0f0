#pragma once

#include "llvm/Support/Error.h"

namespace rt::backends::rocm {

/// Links an object file into a code object, with lld, in this process. Thread-safe.
llvm::Expected<std::string> linkCodeObject(llvm::StringRef object);

} // namespace rt::backends::rocm
