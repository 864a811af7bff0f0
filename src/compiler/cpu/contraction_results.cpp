#include "compiler/cpu/contraction_results.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/packing.h"
#include "compiler/cpu/pointwise.h"

using namespace mlir;

namespace rt::codegen::cpu {

ContractionResults::ContractionResults(Emitter &emit, const Formula &formula,
                                       const ContractionPlan &plan, LoopNest nest)
    : emit_(emit), formula_(formula), plan_(plan), nest_(std::move(nest)) {
  for (unsigned operand : {plan.left, plan.right})
    nest_.accesses[operand].strides.assign(nest_.extents.size(), 0);
}

void ContractionResults::prefetchRun(const LoopNest &at, unsigned along, int64_t count,
                                     unsigned across) const {
  for (const Access &access : at.accesses)
    if (access.start.base && access.strides[along].is(1) && !access.strides[across].is(0))
      for (int64_t i = 0; i < count; i += kCacheLineBytes / bytesOf(access.start.element))
        codegen::prefetch(emit_, access.start + i, Cache::First);
}

void ContractionResults::prefetch(const Index &strip, const Index &top,
                                  const Index &firstColumn) const {
  unsigned row = plan_.rows.back();
  LoopNest panel = nest_.at(plan_.column, firstColumn);
  for (int64_t i = 0; i < plan_.tileRows; ++i)
    prefetchRun(panel.at(plan_.rows, top + i), plan_.column, plan_.panelWidth(), row);
  // What is contiguous along the rows, the tiles of a strip share out by columns.
  int64_t share = llvm::divideCeilSigned(plan_.panelWidth(), plan_.stripTiles);
  LoopNest first =
      panel.at(plan_.rows, strip).at(plan_.column, (top - strip) / plan_.tileRows * share);
  for (int64_t i = 0; plan_.transposes && i < share; ++i)
    prefetchRun(first.at(plan_.column, i), row, plan_.stripTiles * plan_.tileRows, plan_.column);
}

void ContractionResults::finishTile(const Index &top, const Index &firstColumn,
                                    ArrayRef<Value> sums, int64_t vectors) const {
  Index rows = nest_.volume(plan_.rows);
  std::optional<int64_t> columns = plan_.nest.extents[plan_.column].known();
  bool wholeVectors = columns && *columns % (vectors * plan_.lanes) == 0;
  bool wholeTiles = rows.known() && *rows.known() % plan_.tileRows == 0;
  LoopNest panel = nest_.at(plan_.column, firstColumn);
  SmallVector<Lanes> lanes(vectors, plan_.lanes);
  for (int64_t i = 0; !wholeVectors && i < vectors; ++i)
    lanes[i].count = min(nest_.extents[plan_.column] - firstColumn - i * plan_.lanes, plan_.lanes);

  for (int64_t row = 0; row * vectors < static_cast<int64_t>(sums.size()); ++row) {
    auto finishRow = [&] {
      LoopNest at = panel.at(plan_.rows, top + row);
      for (int64_t i = 0; i < vectors; ++i)
        formula_.mergeAndFinish({at.at(plan_.column, i * plan_.lanes), plan_.column, lanes[i]},
                                {sums[row * vectors + i]});
    };
    wholeTiles || row == 0 ? finishRow() : emit_.ifLess(top + row, rows, finishRow);
  }
}

void ContractionResults::finishStrip(const Index &first, const Index &end, const Pointer &sums,
                                     const Index &stride) const {
  LoopNest nest = nest_;
  unsigned partial = nest.addAccess(sums + first * stride * -1);
  nest.accesses[partial].strides = denseStrides(nest, plan_.rows, stride);
  nest.accesses[partial].strides[plan_.column] = 1;
  Loops outer = nest.merge(plan_.rows);
  unsigned inner = outer.pop_back_val();
  Loops order = nest.inMemoryOrder({inner, plan_.column}, formula_.mainOutput());

  auto finishRun = [&](const LoopNest &line, const Index &begin, const Index &runEnd) {
    forEachVector(
        emit_, line.slice(inner, begin, runEnd - begin), order, formula_.width(),
        [&](Point point) { formula_.mergeAndFinish(point, {point.read(emit_, partial)}); });
  };
  if (outer.empty())
    return finishRun(nest, first, end);
  const Index &length = nest.extents[inner];
  emit_.loop(first / length, ceilDiv(end, length), 1, [&](const Index &line) {
    finishRun(nest.at(outer, line), max(first - line * length, 0),
              min(end - line * length, length));
  });
}

} // namespace rt::codegen::cpu
