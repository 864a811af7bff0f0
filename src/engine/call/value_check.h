// Whether a value is what a signature asks for, and the message if it is not.
#pragma once

#include "artifact/artifact.h"
#include "engine/memory/view.h"
#include "support/element_type.h"

#include <string>

namespace rt {

/// Names a value in a message: "@gemm argument 1".
struct Place {
  const Signature &signature;
  bool isResult;
  size_t index;

  const Parameter &parameter() const {
    return (isResult ? signature.results : signature.arguments)[index];
  }
  std::string text() const;
  /// Throws an Error about the value here.
  [[noreturn]] void refuse(const std::string &problem) const;
};

bool acceptsType(const Parameter &parameter, uint32_t type);

inline bool usesReservedBits(const rt_value &value) {
  return (value.flags & ~uint32_t{RT_VALUE_READ_ONLY}) | value.reserved[0] | value.reserved[1] |
         value.reserved[2];
}

inline bool isElementAligned(const Parameter &parameter, const View &view) {
  bool complex = parameter.elementType == RT_COMPLEX_F32 || parameter.elementType == RT_COMPLEX_F64;
  uintptr_t alignment = complex ? view.elementSize / 2 : view.elementSize;
  return (reinterpret_cast<uintptr_t>(view.first) & (alignment - 1)) == 0;
}

/// The quick check, for a value that is exactly what the parameter declares and that code can take
/// as it is. Any other needs `checkValue`. Of a buffer, it fills in `view`.
[[gnu::always_inline]] inline bool matchesExactly(const Parameter &parameter, const rt_value &value,
                                                  View &view) {
  if (value.kind != parameter.kind || value.element_type != parameter.elementType ||
      parameter.elementType == RT_BOOL || value.device || usesReservedBits(value))
    return false;
  if (value.kind != RT_VALUE_MEMREF)
    return true;
  size_t rank = parameter.sizes.size();
  if (!parameter.ranked || !parameter.rowMajor ||
      value.as.memref.rank != static_cast<int64_t>(rank) ||
      !readPlainView(value.as.memref, elementSize(parameter.elementType), view))
    return false;
  for (size_t dim = 0; dim < rank; ++dim)
    if (parameter.sizes[dim] != view.sizes[dim] && parameter.sizes[dim] != RT_DYNAMIC)
      return false;
  return isElementAligned(parameter, view);
}

/// Throws an Error unless `value` has the kind, type, rank, sizes and device that the place asks
/// for. Of a buffer, it fills in `view`.
void checkValue(const Place &place, const rt_value &value, View &view);

/// Throws an Error unless the buffer at `place`, which is `view` of `value`, can be written.
void checkWritable(const Place &place, const rt_value &value, const View &view);

/// "memref<8x32xf32>", or "tensor<8x32xf32>" if that is what `like` is.
std::string describeBuffer(const Parameter &like, uint32_t elementType, Extents sizes);

} // namespace rt
