// Chooses how a reduction runs, and shares the steps of a few long ones among threads.

#include "compiler/cpu/reduction.h"

#include "compiler/cpu/reduction_parts.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

constexpr double kShortBodyCycles = 6;
/// The steps are cut into at most this many shares, whatever the threads, so the bits are fixed.
constexpr int64_t kMaxShares = 64;
/// Each share costs a store and a merge for each output.
constexpr int64_t kLeastStepsInShare = 256;
/// With more outputs than these, threads share the outputs.
constexpr int64_t kFewRows = 16, kFewColumns = 512;
/// A search changes its accumulators about log(steps) times, which then costs little.
constexpr int64_t kLongSearch = 1024;

bool prefersLanesAlongSteps(const Reduction &reduction) {
  if (reduction.formula.combiners().empty() || reduction.steps.empty() || reduction.width == 1)
    return false;
  if (reduction.outputs.empty())
    return true;
  const LoopNest &nest = reduction.nest;
  unsigned step = reduction.steps.back();
  double acrossOutputs = nest.distance(reduction.input, reduction.outputs.back());
  return acrossOutputs > 2 && nest.distance(reduction.input, step) < acrossOutputs &&
         nest.extents[step].estimate() * 2 > static_cast<double>(reduction.width);
}

/// Stores the totals of each share of `side` iterations of the outermost step, and merges them.
void reduceInShares(Reduction whole, const Index &side,
                    function_ref<void(const Reduction &)> reduce) {
  Emitter &emit = whole.emit;
  unsigned outer = whole.steps.front();
  const Index extent = whole.nest.extents[outer];
  const Index shares = ceilDiv(extent, side);
  const Index outputCount = whole.nest.volume(whole.outputs);
  SmallVector<Type> types = whole.formula.accumulatorTypes();
  SmallVector<Pointer> rooms(types.size());
  SmallVector<Scratch> needs;
  for (auto [room, type] : llvm::zip_equal(rooms, types))
    needs.push_back({room, type, outputCount * shares.known().value_or(kMaxShares)});

  emit.withScratch(needs, [&] {
    unsigned shareLoop = whole.nest.addLoop();
    SmallVector<unsigned> partials;
    for (const Pointer &room : rooms) {
      partials.push_back(whole.nest.addAccess(room));
      SmallVector<Index> &strides = whole.nest.accesses.back().strides;
      strides[shareLoop] = outputCount;
      for (auto [position, loop] : llvm::enumerate(whole.outputs))
        strides[loop] = whole.nest.volume(ArrayRef(whole.outputs).drop_front(position + 1));
    }
    emit.parallelLoop(shares, [&](const Index &number) {
      Reduction share = whole;
      share.nest = whole.nest.at(shareLoop, number)
                       .slice(outer, number * side, min(side, extent - number * side));
      share.threading = Threading::Serial;
      share.partials = partials;
      reduce(share);
    });
    forEachVectorInPlace(emit, whole.nest, whole.outputs, whole.width, [&](const Point &point) {
      auto add = [&](const Index &number, const Values &sum) {
        Point share(point.nest.at(shareLoop, number), point.loop, point.lanes);
        return whole.formula.merge(sum, llvm::map_to_vector(partials, [&](unsigned access) {
                                     return share.read(emit, access);
                                   }));
      };
      whole.mergeAndFinish(
          point, emit.loop(0, shares, 1, whole.formula.identities(point.lanes.width), add));
    });
  });
}

/// How many iterations of the outermost step make a share, if threads should share them.
std::optional<Index> sideOfShares(const Reduction &reduction, bool lanesAlongSteps) {
  const LoopNest &nest = reduction.nest;
  std::optional<int64_t> outputs = nest.volume(reduction.outputs).known();
  if (reduction.threading == Threading::Serial || reduction.formula.combiners().empty() ||
      reduction.steps.empty() || !outputs || *outputs > (lanesAlongSteps ? kFewRows : kFewColumns))
    return std::nullopt;
  const Index &extent = nest.extents[reduction.steps.front()];
  Index inner = max(nest.volume(ArrayRef(reduction.steps).drop_front()), 1);
  // Lanes that have no output take time too.
  Index points = inner * (lanesAlongSteps ? *outputs : roundUp(*outputs, reduction.width));
  Index side = max(pointsPerTask(points, reduction.cyclesPerStep()),
                   max(ceilDiv(kLeastStepsInShare, inner), ceilDiv(extent, kMaxShares)));
  side = roundUp(side, reduction.steps.size() == 1 ? reduction.width : 1);
  std::optional<int64_t> shares = ceilDiv(extent, side).known();
  int64_t tasksOfOutputs = lanesAlongSteps ? *outputs : *outputs / (kChains * reduction.width);
  // An outer loop of unknown length may be a batch of one.
  bool pays = shares ? *shares > std::max<int64_t>(tasksOfOutputs, 1)
                     : reduction.steps.size() == 1 || tasksOfOutputs <= 1;
  return pays ? std::optional(side) : std::nullopt;
}

void chooseSearch(const Reduction &reduction) {
  if (reduction.outputs.empty())
    return reduceAsSearch(reduction);
  // The other way is slower by each lane that has no output.
  const LoopNest &nest = reduction.nest;
  Index lanes = min(nest.extents[reduction.outputs.back()], reduction.width);
  reduction.emit.ifLess(
      lanes * lanes * (kLongSearch / reduction.width),
      nest.extents[reduction.steps.back()] * reduction.width, [&] { reduceAsSearch(reduction); },
      [&] { reduceAcrossOutputs(reduction); });
}

} // namespace

Reduction::Reduction(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading)
    : emit(emit), formula(formula), nest(std::move(nest)), threading(threading),
      input(formula.largestInput(this->nest)), width(formula.width()),
      shortBody(formula.cyclesPerStep() <= kShortBodyCycles) {
  std::tie(outputs, steps) = formula.arrangeReduction(this->nest);
}

Values Reduction::start(const Point &point) const {
  return partials.empty() ? formula.start(point) : formula.identities(point.lanes.width);
}

void Reduction::finish(const Point &point, const Values &accumulators) const {
  if (partials.empty())
    return formula.finish(point, accumulators);
  for (auto [access, value] : llvm::zip_equal(partials, accumulators))
    point.write(emit, access, value);
}

void Reduction::mergeAndFinish(const Point &point, const Values &accumulators) const {
  finish(point, partials.empty() ? formula.merge(start(point), accumulators) : accumulators);
}

void Reduction::forEachPart(const Index &count, int64_t granule,
                            function_ref<void(const LoopNest &)> body) const {
  if (threading == Threading::Serial)
    return body(nest);
  forEachTask(emit, nest, outputs, count, granule, body);
}

void emitReduction(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading) {
  const Reduction reduction(emit, formula, std::move(nest), threading);
  if (isSearch(reduction))
    return chooseSearch(reduction);
  bool lanesAlongSteps = prefersLanesAlongSteps(reduction);
  auto *reduce = lanesAlongSteps ? reduceAlongSteps : reduceAcrossOutputs;
  if (std::optional<Index> side = sideOfShares(reduction, lanesAlongSteps))
    reduceInShares(reduction, *side, reduce);
  else
    reduce(reduction);
}

} // namespace rt::codegen::cpu
