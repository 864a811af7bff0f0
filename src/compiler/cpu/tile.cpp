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
    for (int64_t vector = 0; vector < tile_.vectors; ++vector)
      lanes_.emplace_back(plan.lanes, min(max(tile_.columns - vector * plan.lanes, 0), plan.lanes));
  }

  Values accumulate(const Values &sums) {
    return forEachPoint(
        emit_, tile_.steps, ArrayRef(depth_).drop_back(), sums,
        [&](const LoopNest &run, const Values &current) { return stepThrough(run, current); });
  }

private:
  int64_t unrollingOf(const Index &steps, int64_t sums) const {
    if (formula_.cyclesPerStep() > kUnrolledBodyCycles)
      return 1;
    int64_t most = std::clamp<int64_t>(kProductsPerIteration / sums, 1, 8);
    if (std::optional<int64_t> known = steps.known(); known > 0 && known <= most)
      return *known;
    return static_cast<int64_t>(llvm::bit_floor<uint64_t>((most + 1) / 2));
  }

  /// Emits the innermost loop of the depth.
  Values stepThrough(const LoopNest &run, Values sums) {
    unsigned inner = depth_.back();
    int64_t group = plan_.group();
    Index steps = run.extents[inner] / group;
    Index rest = run.extents[inner] - steps * group;
    int64_t factor = unrollingOf(steps, static_cast<int64_t>(sums.size()));
    auto stepAt = [&](const Index &i, const Values &current) {
      LoopNest at = run.at(inner, i * group);
      return plan_.dot ? stepGroup(at, group, current) : step(at, current);
    };
    Index unrolled = steps / factor * factor;
    sums = emit_.loop(0, unrolled, factor, sums, [&](const Index &first, Values current) {
      prefetchAhead(run.at(inner, first * group), factor * group);
      for (int64_t i = 0; i < factor; ++i)
        current = stepAt(first + i, current);
      return current;
    });
    sums = emit_.loop(unrolled, steps, 1, sums, stepAt);
    return emit_.chooseLess(
        0, rest, [&] { return stepGroup(run.at(inner, steps * group), {group, rest}, sums); },
        [&] { return sums; });
  }

  /// All come first: LLVM moves the products of a step past a prefetch, and then spills.
  void prefetchAhead(const LoopNest &at, int64_t iterations) {
    if (at.accesses.size() <= Tile::kAhead)
      return;
    const Pointer &start = at.accesses[Tile::kAhead].start;
    int64_t elements = at.stride(Tile::kAhead, depth_.back()).constantPart() * iterations;
    for (int64_t i = 0; i < elements; i += kCacheLineBytes / bytesOf(start.element))
      prefetch(emit_, start + i, Cache::Second);
  }

  Values step(const LoopNest &at, const Values &sums) {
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

  /// The elements past `live` are zeros, since zero times an infinity would not be.
  Value loadGroup(const Pointer &from, const Lanes &live) {
    Value zeros = emit_.zero(from.element, live.width);
    if (!from.base)
      return zeros;
    Value group = load(emit_, from, live);
    return live.full() ? group : arith::SelectOp::create(emit_, maskOf(emit_, live), group, zeros);
  }

  Values stepGroup(const LoopNest &at, const Lanes &live, const Values &sums) {
    const DotProduct &dot = *plan_.dot;
    int64_t elements = plan_.lanes * dot.group();
    Values right;
    for (int64_t vector = 0; vector < tile_.vectors; ++vector)
      right.push_back(dot.prepareRight(
          emit_, load(emit_, at.accesses[Tile::kRight].start + vector * elements, elements)));
    Values next;
    for (const Pointer &row : tile_.rows) {
      Value group = loadGroup(row + at.accesses[Tile::kLeft].start.offset, live);
      Value left = dot.prepareLeft(emit_, group, plan_.lanes, plan_.shiftsRowsFirst && row.base);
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
