// Patterns for what upstream's lowering of vector ops gets wrong or leaves out.
#pragma once

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/PatternMatch.h"

namespace rt::lower {

/// What changes nothing when it is combined by `kind`, in each lane.
mlir::DenseElementsAttr neutralVector(mlir::vector::CombiningKind kind, mlir::VectorType type);

/// Masked reductions, and contractions of any kind and of mixed types.
void addReductionPatterns(mlir::RewritePatternSet &patterns);
/// Masks, and dynamic positions in vectors of several dimensions.
void addLanePatterns(mlir::RewritePatternSet &patterns);
/// Loads and stores of several dimensions, of narrow integers, or with a stride.
void addAccessPatterns(mlir::RewritePatternSet &patterns);

/// The benefit of a pattern that must be tried before upstream's.
inline constexpr unsigned kBeforeUpstream = 10;

} // namespace rt::lower
