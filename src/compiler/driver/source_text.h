// What can be done with a source before it is parsed.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace rt {

/// `bytes` as UTF-8, if they are UTF-16 or UTF-32, with or without a byte order mark.
std::optional<std::string> decodeWideText(llvm::StringRef bytes);

/// `text` with blanks for the invisible characters that editors and web pages add outside strings
/// (no-break and zero-width spaces, byte order marks, the end-of-file mark of DOS).
std::string blankInvisibleCharacters(llvm::StringRef text);

/// The offset of the first bracket of any kind that opens more than `limit` deep.
std::optional<size_t> findNestingBeyond(llvm::StringRef text, int64_t limit);

/// Whether the text has a `loc(...)`.
bool hasWrittenLocations(llvm::StringRef text);

/// Whether a line is the `// -----` that `mlir-opt --split-input-file` splits at.
bool hasSplitMarker(llvm::StringRef text);

bool looksBinary(llvm::StringRef bytes);

} // namespace rt
