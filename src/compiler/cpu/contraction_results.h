// The end of a contraction: adds the start values to its sums, applies the fused ops, and stores.
#pragma once

#include "compiler/cpu/contraction_plan.h"

namespace rt::codegen::cpu {

/// `nest` is the plan's, at one batch and some of the columns.
class ContractionResults {
public:
  ContractionResults(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     LoopNest nest);

  /// What the results of one tile read and write can arrive while it is computed. `strip` is the
  /// first row of the tiles that are finished with it.
  void prefetch(const Index &strip, const Index &top, const Index &firstColumn) const;

  /// From registers: a tile whose `sums` lie row by row, with `vectors` in each.
  void finishTile(const Index &top, const Index &firstColumn, llvm::ArrayRef<mlir::Value> sums,
                  int64_t vectors) const;
  /// From scratch: the rows from `first` up to `end`, which lie `stride` apart.
  void finishStrip(const Index &first, const Index &end, const Pointer &sums,
                   const Index &stride) const;

private:
  void prefetchRun(const LoopNest &at, unsigned along, int64_t count, unsigned across) const;

  Emitter &emit_;
  const Formula &formula_;
  const ContractionPlan &plan_;
  LoopNest nest_;
};

} // namespace rt::codegen::cpu
