#pragma once

#include "runtime/memref.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace rt {

struct ElementTypeInfo {
  const char *name;
  size_t size;
};

/// Indexed by rt_element_type.
inline constexpr std::array<ElementTypeInfo, 17> kElementTypes{{
    {"none", 0},
    {"i1", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"ui8", 1},
    {"ui16", 2},
    {"ui32", 4},
    {"ui64", 8},
    {"index", 8},
    {"f16", 2},
    {"bf16", 2},
    {"f32", 4},
    {"f64", 8},
    {"complex<f32>", 8},
    {"complex<f64>", 16},
}};
static_assert(kElementTypes.size() == RT_COMPLEX_F64 + 1);

// These take a plain number, since a caller's may lie outside the enum.

constexpr bool isElementType(uint32_t type) {
  return type != RT_TYPE_NONE && type < kElementTypes.size();
}

/// In bytes; 0 for what is no element type.
constexpr size_t elementSize(uint32_t type) {
  return isElementType(type) ? kElementTypes[type].size : 0;
}

/// As MLIR spells it; "none" for what is no element type.
constexpr const char *elementName(uint32_t type) {
  return kElementTypes[isElementType(type) ? type : 0].name;
}

} // namespace rt
