// The innermost loops of a contraction: one tile of sums, in registers, through the depth.
#pragma once

#include "compiler/cpu/contraction_plan.h"

namespace rt::codegen::cpu {

struct Tile {
  /// The accesses of `steps`. Of the left operand only the offset counts, which is from each row.
  static constexpr unsigned kLeft = 0, kRight = 1, kAhead = 2;

  /// The depth. A third access, if there is one, walks through memory to prefetch.
  LoopNest steps;
  /// Where each row of the left operand starts. One with no base is a row of zeros.
  llvm::SmallVector<Pointer> rows;
  int64_t vectors;
  /// How many columns of the right operand may be read.
  Index columns;
};

/// Adds the tile's products to `sums`, which lie row by row.
Values accumulateTile(Emitter &emit, const Formula &formula, const ContractionPlan &plan, Tile tile,
                      const Values &sums);

} // namespace rt::codegen::cpu
