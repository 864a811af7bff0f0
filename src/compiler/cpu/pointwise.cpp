#include "compiler/cpu/pointwise.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/tasks.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

// A transposed block reads whole cache lines, and stays in the first-level cache.
constexpr int64_t kBlockAcross = 16;
constexpr int64_t kBlockAlong = 128;

using PointFn = function_ref<void(const Point &)>;

/// Copies the transposed inputs of `block`, from number `first` on, to scratch, and walks it.
void walkBlock(Emitter &emit, LoopNest block, unsigned first, unsigned across, unsigned along,
               int64_t width, PointFn body) {
  auto *input = llvm::find_if(llvm::drop_begin(block.accesses, first), [&](const Access &access) {
    return access.isTransposed(along, across);
  });
  if (input == block.accesses.end())
    return forEachVectorInPlace(emit, block, {across, along}, width, body);
  emit.withScratch(input->start.element, kBlockAcross * kBlockAlong, [&](const Pointer &scratch) {
    copyTransposed(emit, input->start, input->strides[along], scratch, kBlockAlong,
                   block.extents[along], block.extents[across]);
    input->start = scratch;
    input->strides[across] = kBlockAlong;
    input->strides[along] = 1;
    walkBlock(emit, block, input - block.accesses.begin() + 1, across, along, width, body);
  });
}

} // namespace

void forEachVectorInPlace(Emitter &emit, const LoopNest &nest, ArrayRef<unsigned> loops,
                          int64_t width, PointFn body) {
  if (loops.empty())
    return body(nest);
  unsigned along = loops.back();
  if (std::optional<int64_t> extent = nest.extents[along].known(); extent > 0)
    width = std::min<int64_t>(width, static_cast<int64_t>(llvm::PowerOf2Ceil(*extent)));
  forEachPoint(emit, nest, loops.drop_back(), [&](const LoopNest &row) {
    emit.vectorLoop(0, row.extents[along], width, {},
                    [&](const Index &i, const Lanes &lanes, const Values &none) {
                      body({row.at(along, i), along, lanes});
                      return none;
                    });
  });
}

void forEachVector(Emitter &emit, const LoopNest &nest, ArrayRef<unsigned> loops, int64_t width,
                   PointFn body) {
  std::optional<unsigned> across = width > 1 ? nest.loopToTranspose(loops) : std::nullopt;
  if (!across)
    return forEachVectorInPlace(emit, nest, loops, width, body);
  unsigned along = loops.back();
  Loops outer(loops.drop_back());
  llvm::erase(outer, *across);
  forEachPoint(emit, nest, outer, [&](const LoopNest &plane) {
    forEachBlock(emit, plane, *across, kBlockAcross, [&](const LoopNest &band) {
      forEachBlock(emit, band, along, kBlockAlong, [&](const LoopNest &block) {
        walkBlock(emit, block, 0, *across, along, width, body);
      });
    });
  });
}

void emitMap(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading) {
  Loops loops = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), formula.mainOutput()));
  int64_t width = formula.width();
  auto emitPart = [&](const LoopNest &part) {
    forEachVector(emit, part, loops, width, [&](const Point &point) { formula.map(point); });
  };
  if (threading == Threading::Serial)
    return emitPart(nest);

  SmallVector<Index> extents = extentsOf(nest, loops);
  SmallVector<Index> sides =
      boxSides(extents, pointsPerTask(1, formula.cyclesPerOutput() / static_cast<double>(width)),
               kBlockAlong);
  if (std::optional<unsigned> across = nest.loopToTranspose(loops)) {
    Index &side = sides[llvm::find(loops, *across) - loops.begin()];
    side = min(roundUp(side, kBlockAcross), nest.extents[*across]);
  }
  forEachBox(emit, extents, sides, [&](const Box &box) { emitPart(box.cut(nest, loops)); });
}

void emitBorders(Emitter &emit, const Formula &formula, ArrayRef<int64_t> widths) {
  const LoopNest &nest = formula.nest();
  const Loops loops = nest.inMemoryOrder(llvm::to_vector(llvm::seq<unsigned>(nest.extents.size())),
                                         formula.mainOutput());
  auto widthsOf = [&](size_t loop) { return std::pair(widths[2 * loop], widths[2 * loop + 1]); };
  auto emitPart = [&](LoopNest rest) {
    for (unsigned loop : loops) {
      auto [low, high] = widthsOf(loop);
      Index inside = rest.extents[loop] - low - high;
      if (low > 0)
        emitMap(emit, formula, rest.slice(loop, 0, low), Threading::Serial);
      if (high > 0)
        emitMap(emit, formula, rest.slice(loop, inside + low, high), Threading::Serial);
      rest = rest.slice(loop, low, inside);
    }
  };
  // Borders share cache lines with what they enclose, so planes go to the threads that will fill
  // them.
  ArrayRef<unsigned> planes = ArrayRef(loops).take_while(
      [&](unsigned loop) { return widthsOf(loop) == std::pair<int64_t, int64_t>(); });
  if (planes.empty())
    return emitPart(nest);
  const Index planeSize = nest.volume(ArrayRef(loops).drop_front(planes.size()));
  const double cycles = formula.cyclesPerOutput() / static_cast<double>(formula.width());
  forEachTask(emit, nest, planes, pointsPerTask(planeSize, cycles), 1, emitPart);
}

} // namespace rt::codegen::cpu
