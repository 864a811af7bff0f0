#pragma once

#include "mlir/IR/Operation.h"

#include <optional>

namespace rt::lower {

/// The operands of any op that loads or stores the lanes of a vector.
struct LaneAccess {
  /// Nothing for any other op.
  static std::optional<LaneAccess> of(mlir::Operation *op);

  mlir::Value base;
  mlir::ValueRange start;
  /// What is stored, or what the lanes give that are not loaded.
  mlir::Value data = nullptr;
  mlir::Value mask = nullptr;
  /// From `start` to each lane's element, for a gather or a scatter.
  mlir::Value offsets = nullptr;
  /// Lanes that are masked off take up no element.
  bool isPacked = false;
};

} // namespace rt::lower
