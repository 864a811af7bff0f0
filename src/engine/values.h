// Making and releasing `rt_value`s.
#pragma once

#include "artifact/artifact.h"
#include "engine/memory/allocator.h"
#include "support/element_type.h"

#include <cstring>
#include <span>

namespace rt {

/// Copies one element. A fixed size each, since a call of memcpy would be a tenth of a whole call.
inline void copyScalar(void *to, const void *from, uint32_t type) {
  switch (elementSize(type)) {
  case 1:
    std::memcpy(to, from, 1);
    break;
  case 2:
    std::memcpy(to, from, 2);
    break;
  case 4:
    std::memcpy(to, from, 4);
    break;
  case 8:
    std::memcpy(to, from, 8);
    break;
  case 16:
    std::memcpy(to, from, 16);
    break;
  default:
    break;
  }
}

/// The scalar or pointer that generated code left in `slot`. It is built in place, since copying a
/// value that was just written in pieces stalls.
inline void setPlainValue(rt_value &value, const Parameter &parameter, const void *slot) {
  value = {};
  value.kind = parameter.kind;
  if (parameter.kind == RT_VALUE_POINTER) {
    std::memcpy(static_cast<void *>(&value.as.pointer), slot, sizeof(void *));
    return;
  }
  value.element_type = parameter.elementType;
  copyScalar(&value.as, slot, parameter.elementType);
  if (parameter.elementType == RT_BOOL)
    value.as.u8 &= 1;
}

inline rt_value plainValue(const Parameter &parameter, const void *slot) {
  rt_value value;
  setPlainValue(value, parameter, slot);
  return value;
}

/// A buffer that is released with `owner`, which may be null.
inline rt_value ownedValue(uint32_t type, rt_unranked_memref descriptor, BlockPtr owner) {
  rt_value value{};
  value.kind = RT_VALUE_MEMREF;
  value.element_type = type;
  value.as.memref = descriptor;
  value.owner = owner.release();
  return value;
}

inline void releaseValue(rt_value &value) {
  if (value.owner && (value.kind == RT_VALUE_MEMREF || value.kind == RT_VALUE_SPARSE))
    Block::Release()(static_cast<Block *>(value.owner));
  value = {};
}

/// The size of a row-major buffer. Throws an Error if there can be no such buffer.
uint64_t bufferBytes(uint32_t type, std::span<const int64_t> sizes);

/// A new row-major buffer.
rt_value allocateValue(Allocator &allocator, uint32_t type, std::span<const int64_t> sizes);

} // namespace rt
