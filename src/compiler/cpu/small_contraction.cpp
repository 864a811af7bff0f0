#include "compiler/cpu/small_contraction.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/contraction_results.h"
#include "compiler/cpu/tasks.h"
#include "compiler/cpu/tile.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

constexpr int64_t kSmallTileRows = 8;
/// Each step then takes a load for each product, which is slower than packing only beyond these.
constexpr int64_t kSmallRows = 32, kSmallVectors = 2, kSmallDepth = 128;

/// Above 0 if the product is not small.
Index excessOf(const ContractionPlan &plan) {
  const LoopNest &nest = plan.nest;
  return max(max(nest.volume(plan.rows) - kSmallRows, nest.volume(plan.depth) - kSmallDepth),
             nest.extents[plan.column] - kSmallVectors * plan.lanes);
}

bool mayBeSmall(const Formula &formula, const ContractionPlan &plan) {
  const LoopNest &nest = plan.nest;
  return plan.source != RightSource::Prepacked && !plan.dot && plan.rows.size() == 1 &&
         !nest.extents[plan.column].known() && nest.stride(plan.right, plan.column).is(1) &&
         nest.volume(plan.rows).known() <= kSmallRows &&
         nest.volume(plan.depth).known() <= kSmallDepth && mayFinishInRegisters(formula, plan);
}

void emitOneSmallProduct(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                         const LoopNest &nest) {
  const LoopNest walk{
      nest.extents, nest.reduces, {nest.accesses[plan.left], nest.accesses[plan.right]}};
  const Index &rows = nest.extents[plan.rows.front()], &columns = nest.extents[plan.column];
  const Values identities(plan.tileRows, formula.combiners()[0].identity(emit, plan.lanes));
  emit.loop(0, rows, plan.tileRows, [&](const Index &top) {
    auto starts = llvm::map_to_vector(llvm::seq(plan.tileRows), [&](int64_t i) {
      return resolved(emit, walk.at(plan.rows, min(top + i, rows - 1)).accesses[Tile::kLeft].start);
    });
    emit.loop(0, columns, plan.lanes, [&](const Index &column) {
      Tile tile{walk.at(plan.column, column), starts, 1, columns - column};
      tile.steps.accesses[Tile::kLeft].start.offset = 0;
      ContractionResults(emit, formula, plan, nest)
          .finishTile(top, column, accumulateTile(emit, formula, plan, tile, identities), 1);
    });
  });
}

} // namespace

void emitSmallContractionOr(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                            function_ref<void()> large) {
  if (!mayBeSmall(formula, plan))
    return large();
  emit.ifLess(0, excessOf(plan), large, [&] {
    ContractionPlan small = plan;
    const Index rows = plan.nest.volume(plan.rows);
    small.tileRows = std::clamp<int64_t>(rows.known().value_or(kSmallTileRows), 1, kSmallTileRows);
    Index steps = roundUp(rows, small.tileRows) * (plan.nest.volume(plan.depth) + 4) *
                  ceilDiv(plan.nest.extents[plan.column], plan.lanes);
    forEachTask(emit, plan.nest, plan.batch, pointsPerTask(steps, 1), 1, [&](const LoopNest &part) {
      forEachPoint(emit, part, plan.batch,
                   [&](const LoopNest &one) { emitOneSmallProduct(emit, formula, small, one); });
    });
  });
}

} // namespace rt::codegen::cpu
