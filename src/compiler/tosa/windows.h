#pragma once

#include "compiler/tosa/lowering.h"

namespace rt::from_tosa {

/// A kernel that slides over the dimensions between a tensor's batch and its channels.
struct Window {
  Sizes kernel;
  llvm::SmallVector<int64_t> pads, strides, dilations;

  struct Placed {
    mlir::Value padded;
    /// The batch, and the positions along each dimension.
    Sizes sizes;
    /// Into `padded`, but for the channel. The loops start with those of `sizes`.
    llvm::SmallVector<mlir::AffineExpr> indices;
  };
  /// The kernel's own loops start at `firstLoop`.
  Placed place(Lowering &lowering, mlir::Value input, mlir::Value border, unsigned firstLoop) const;
};

} // namespace rt::from_tosa
