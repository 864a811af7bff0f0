#include "compiler/gpu/attention_loops.h"

namespace rt::codegen::grid {

AttentionLoops::AttentionLoops(const KernelBody &body, const graph::OnlineAttention &found)
    : body(body), found(found), scores(body.parts[Part::Scores].nest()),
      outputs(body.parts[Part::Outputs].nest()),
      queryAccess(body.parts[Part::Scores].accessOf(*found.queries)),
      keyAccess(body.parts[Part::Scores].accessOf(*found.keys)),
      valueAccess(body.parts[Part::Outputs].accessOf(*found.values)) {
  for (auto [row, first, last] :
       llvm::enumerate(body.rowLoops(Part::Scores), body.rowLoops(Part::Outputs))) {
    // Heads that share their keys and values are only more queries.
    const bool sharesKeys =
        scores.stride(keyAccess, first).is(0) && outputs.stride(valueAccess, last).is(0);
    if (!scores.extents[first].is(1))
      (sharesKeys ? queryRows : batchRows).push_back(row);
  }
  depth = scores.merge(scores.inMemoryOrder(scores.reductionLoops(), keyAccess));
  columns = outputs.parallelLoops();
  llvm::erase_if(columns, [&](unsigned loop) {
    return llvm::is_contained(body.rowLoops(Part::Outputs), loop);
  });
  columns = outputs.merge(outputs.inMemoryOrder(columns, valueAccess));
}

Loops AttentionLoops::loopsIn(Part part, llvm::ArrayRef<size_t> rows) const {
  return llvm::map_to_vector(rows, [&](size_t row) { return body.rowLoops(part)[row]; });
}

LoopNest AttentionLoops::at(Part part, const Index &batch) const {
  const LoopNest &whole = part == Part::Scores    ? scores
                          : part == Part::Outputs ? outputs
                                                  : body.parts[part].nest();
  return whole.at(loopsIn(part, batchRows), batch);
}

Operand AttentionLoops::queriesOf(const LoopNest &nest) const {
  return {nest, queryAccess, queriesIn(Part::Scores), depth};
}

Operand AttentionLoops::keysOf(const LoopNest &nest) const {
  return {nest, keyAccess, {found.keyLoopOfScores}, depth};
}

Operand AttentionLoops::valuesOf(const LoopNest &nest) const {
  return {nest, valueAccess, columns, {found.keyLoopOfOutputs}};
}

} // namespace rt::codegen::grid
