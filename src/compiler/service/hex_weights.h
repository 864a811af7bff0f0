// What stands in a text for weight number N once its digits have been taken out:
//
//   dense<"0x...">    ==>  dense_resource<rt.hex.N>
//   name: "0x..."     ==>  name: "0x0100000072742E6865782EN...", a resource that holds "rt.hex.N"
#pragma once

#include "llvm/ADT/StringExtras.h"

#include <string>

namespace rt::hex_weights {

inline constexpr llvm::StringLiteral kNamePrefix = "rt.hex.";
inline constexpr llvm::StringLiteral kDenseOpening = "dense<";

inline std::string nameOf(size_t index) { return kNamePrefix.str() + std::to_string(index); }

/// It takes the place of `dense<"0x..."`. The space keeps one from being the start of another.
inline std::string densePlaceholder(size_t index) {
  return "dense_resource<" + nameOf(index) + " ";
}

inline std::string resourcePlaceholder(size_t index) {
  return "\"0x01000000" + llvm::toHex(nameOf(index)) + "\"";
}

} // namespace rt::hex_weights
