#pragma once

#include "compiler/quant/elements.h"

namespace rt::qdq {

/// Numbers of the form `(stored - zeroPoint) * scales...`, where both integers are bytes of one
/// signedness.
struct Dequantized {
  Mapped stored;
  bool isUnsigned = false;
  std::optional<Mapped> zeroPoint;
  llvm::SmallVector<Mapped, 1> scales;

  /// The largest magnitude of `stored - zeroPoint`.
  int64_t reach() const;
};

/// Follows an element back to the bytes that it was made from, however the steps are spread over
/// ops. Reshapes, slices and pads on the way are built again on the bytes, even if it then fails.
std::optional<Dequantized> traceDequantized(mlir::ImplicitLocOpBuilder &builder,
                                            const Element &element);

} // namespace rt::qdq
