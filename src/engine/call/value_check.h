// Whether a value is what a signature asks for, and the message if it is not.
#pragma once

#include "artifact/artifact.h"
#include "engine/memory/view.h"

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

/// Throws an Error unless `value` has the kind, type, rank, sizes and device that the place asks
/// for. Of a buffer, it fills in `view`.
void checkValue(const Place &place, const rt_value &value, View &view);

/// Throws an Error unless the buffer at `place`, which is `view` of `value`, can be written.
void checkWritable(const Place &place, const rt_value &value, const View &view);

/// "memref<8x32xf32>", or "tensor<8x32xf32>" if that is what `like` is.
std::string describeBuffer(const Parameter &like, uint32_t elementType, Extents sizes);

} // namespace rt
