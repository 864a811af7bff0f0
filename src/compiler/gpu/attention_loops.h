#pragma once

#include "compiler/codegen/generator.h"
#include "compiler/gpu/slab.h"
#include "compiler/graph/online_attention.h"

namespace rt::codegen::grid {

/// The loops of an attention's parts, by what they count.
struct AttentionLoops {
  using Part = graph::OnlineAttention::Part;

  AttentionLoops(const KernelBody &body, const graph::OnlineAttention &found);

  Loops queriesIn(Part part) const { return loopsIn(part, queryRows); }
  Loops loopsIn(Part part, llvm::ArrayRef<size_t> rows) const;
  Index batchCount() const { return scores.volume(loopsIn(Part::Scores, batchRows)); }
  LoopNest at(Part part, const Index &batch) const;

  /// Each takes its own part's nest, or a piece of that.
  Operand queriesOf(const LoopNest &nest) const;
  Operand keysOf(const LoopNest &nest) const;
  Operand valuesOf(const LoopNest &nest) const;

  const KernelBody &body;
  graph::OnlineAttention found;
  LoopNest scores, outputs;
  unsigned queryAccess, keyAccess, valueAccess;
  /// Positions among the kernel's row loops.
  llvm::SmallVector<size_t> queryRows, batchRows;
  /// Of the scores, and of the outputs.
  Loops depth, columns;
};

} // namespace rt::codegen::grid
