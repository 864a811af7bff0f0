#include "compiler/cpu/tile.h"

#include "compiler/codegen/memory_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

/// A loop of about this many products hides its own counting and branching.
constexpr int64_t kProductsPerIteration = 96;
constexpr double kUnrolledBodyCycles = 4;

class TileEmitter {
public:
  TileEmitter(Emitter &emit, const Formula &formula, const ContractionPlan &plan, Tile tile)
      : emit_(emit), formula_(formula), plan_(plan), tile_(std::move(tile)),
        depth_(tile_.steps.merge(plan.depth)) {
    for (int64_t vector = 0; vector < plan.tileVectors; ++vector)
      lanes_.emplace_back(plan.lanes, min(max(tile_.columns - vector * plan.lanes, 0), plan.lanes));
  }

  Values accumulate(const Values &sums) {
    int64_t unroll =
        formula_.cyclesPerStep() <= kUnrolledBodyCycles
            ? std::min<int64_t>(kProductsPerIteration / static_cast<int64_t>(sums.size()), 8) + 1
            : 1;
    if (!plan_.dot)
      return forEachPoint(
          emit_, tile_.steps, depth_, sums,
          [&](const LoopNest &at, const Values &current) { return step(at, current); }, unroll);
    return forEachPoint(emit_, tile_.steps, ArrayRef(depth_).drop_back(), sums,
                        [&](const LoopNest &run, const Values &current) {
                          return stepThroughGroups(run, current, unroll);
                        });
  }

private:
  void prefetchAhead(const LoopNest &at) {
    if (at.accesses.size() > Tile::kAhead)
      prefetch(emit_, at.accesses[Tile::kAhead].start, Cache::Second);
  }

  Values step(const LoopNest &at, const Values &sums) {
    prefetchAhead(at);
    const Index &stride = at.stride(Tile::kRight, plan_.column);
    Values right;
    for (auto [vector, lanes] : llvm::enumerate(lanes_)) {
      Index first = stride * (static_cast<int64_t>(vector) * plan_.lanes);
      right.push_back(load(emit_, at.accesses[Tile::kRight].start + first, lanes, stride));
    }
    Values next;
    Point point(plan_.nest, std::nullopt, plan_.lanes);
    for (const Pointer &row : tile_.rows) {
      point.values[plan_.left] =
          load(emit_, row + at.accesses[Tile::kLeft].start.offset, plan_.lanes, 0);
      for (Value vector : right) {
        point.values[plan_.right] = vector;
        next.push_back(formula_.step(point, {sums[next.size()]}).front());
      }
    }
    return next;
  }

  Values stepThroughGroups(const LoopNest &run, const Values &sums, int64_t unroll) {
    unsigned inner = depth_.back();
    int64_t group = plan_.group();
    Index whole = run.extents[inner] / group;
    Index rest = run.extents[inner] - whole * group;
    Values values =
        emit_.unrolledLoop(whole, static_cast<int64_t>(llvm::bit_floor<uint64_t>((unroll + 1) / 2)),
                           sums, [&](const Index &i, const Values &current) {
                             return stepGroup(run.at(inner, i * group), group, current);
                           });
    return emit_.ifLess(
        0, rest, [&] { return stepGroup(run.at(inner, whole * group), {group, rest}, values); },
        [&] { return values; });
  }

  /// The elements past `live` are zeros, since zero times an infinity would not be.
  Value loadGroup(const Pointer &from, const Lanes &live) {
    Value zeros = emit_.zero(from.element, live.width);
    if (!from.base)
      return zeros;
    Value group = load(emit_, from, live);
    return live.full() ? group : arith::SelectOp::create(emit_, maskOf(emit_, live), group, zeros);
  }

  Values stepGroup(const LoopNest &at, const Lanes &live, const Values &sums) {
    prefetchAhead(at);
    const DotProduct &dot = *plan_.dot;
    int64_t elements = plan_.lanes * dot.group();
    Values right;
    for (int64_t vector = 0; vector < plan_.tileVectors; ++vector)
      right.push_back(dot.prepareRight(
          emit_, load(emit_, at.accesses[Tile::kRight].start + vector * elements, elements)));
    Values next;
    for (const Pointer &row : tile_.rows) {
      Value group = loadGroup(row + at.accesses[Tile::kLeft].start.offset, live);
      Value left = dot.prepareLeft(emit_, group, plan_.lanes);
      for (Value vector : right)
        next.push_back(dot.accumulate(emit_, sums[next.size()], left, vector));
    }
    return next;
  }

  Emitter &emit_;
  const Formula &formula_;
  const ContractionPlan &plan_;
  Tile tile_;
  Loops depth_;
  SmallVector<Lanes> lanes_;
};

} // namespace

Values accumulateTile(Emitter &emit, const Formula &formula, const ContractionPlan &plan, Tile tile,
                      const Values &sums) {
  return TileEmitter(emit, formula, plan, std::move(tile)).accumulate(sums);
}

} // namespace rt::codegen::cpu
