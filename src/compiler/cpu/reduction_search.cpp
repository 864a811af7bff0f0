// Reductions that must run in order, but whose steps seldom change anything. If no step of a vector
// would change the accumulators as they stand, then neither do all of them in a row.

#include "compiler/cpu/reduction_parts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

/// By their bits, since a NaN is unequal to itself and the two zeros are equal.
Value differs(Emitter &emit, Value a, Value b) {
  if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(a))) {
    Type bits = withWidth(emit.getIntegerType(type.getWidth()), widthOf(a));
    a = arith::BitcastOp::create(emit, bits, a);
    b = arith::BitcastOp::create(emit, bits, b);
  }
  return arith::CmpIOp::create(emit, arith::CmpIPredicate::ne, a, b);
}

/// 1 if one of the steps in `point` would change an accumulator, otherwise 0.
Index changesAny(const Reduction &reduction, const Point &point, const Values &accumulators) {
  Emitter &emit = reduction.emit;
  Values before = llvm::map_to_vector<4>(
      accumulators, [&](Value each) { return emit.splat(each, point.lanes.width); });
  Value changed;
  for (auto [old, next] : llvm::zip_equal(before, reduction.formula.step(point, before))) {
    Value own = differs(emit, old, next);
    changed = changed ? arith::OrIOp::create(emit, changed, own) : own;
  }
  Value any = vector::ReductionOp::create(emit, vector::CombiningKind::OR, changed);
  return {emit, arith::IndexCastUIOp::create(emit, emit.getIndexType(), any)};
}

Values searchRun(const Reduction &reduction, const LoopNest &run, const Values &carried) {
  Emitter &emit = reduction.emit;
  unsigned along = reduction.steps.back();
  auto inOrder = [&](const Index &begin, const Index &end, const Values &first) {
    return emit.loop(begin, end, 1, first, [&](const Index &i, const Values &current) {
      return reduction.formula.step(run.at(along, i), current);
    });
  };
  int64_t width = reduction.width;
  Index whole = run.extents[along] / width * width;
  Values most = emit.loop(0, whole, width, carried, [&](const Index &i, const Values &current) {
    return emit.chooseLess(
        0, changesAny(reduction, {run.at(along, i), along, width}, current),
        [&] { return inOrder(i, i + width, current); }, [&] { return current; });
  });
  return inOrder(whole, run.extents[along], most);
}

} // namespace

bool isSearch(const Reduction &reduction) {
  return reduction.formula.combiners().empty() && reduction.formula.onlyChooses() &&
         reduction.width > 1 && !reduction.steps.empty() &&
         reduction.nest.stride(reduction.input, reduction.steps.back()).is(1);
}

void reduceAsSearch(const Reduction &reduction) {
  reduction.forEachPart(reduction.outputsPerTask(), 1, [&](const LoopNest &part) {
    forEachPoint(reduction.emit, part, reduction.outputs, [&](const LoopNest &output) {
      Values found =
          forEachPoint(reduction.emit, output, ArrayRef(reduction.steps).drop_back(),
                       reduction.start(output), [&](const LoopNest &run, const Values &current) {
                         return searchRun(reduction, run, current);
                       });
      reduction.finish(output, found);
    });
  });
}

} // namespace rt::codegen::cpu
