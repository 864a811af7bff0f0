#include "compiler/codegen/memory_ops.h"
#include "compiler/gpu/kernels.h"
#include "compiler/gpu/workgroup.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

constexpr int64_t kSide = 32;
/// One more than a side, so that a column of the tile lies in different banks.
constexpr int64_t kTileStride = kSide + 1;
constexpr int64_t kLinesAtOnce = kWorkgroupThreads / kSide;
/// As many as fit in any GPU's workgroup memory, in the widest type.
constexpr size_t kMaxTiles = 3;

/// Turns the transposed inputs in workgroup memory, so that both sides of the copy are coalesced.
void emitTile(Emitter &emit, const Formula &formula, Workgroup &workgroup, const LoopNest &tile,
              unsigned across, unsigned along) {
  SmallVector<std::pair<unsigned, Pointer>> turned;
  for (auto [number, access] : llvm::enumerate(tile.accesses))
    if (access.isTransposed(along, across) && turned.size() < kMaxTiles &&
        !isa<ComplexType>(access.start.element))
      turned.emplace_back(number, workgroup.share(access.start.element, kSide * kTileStride));

  Index lane = workgroup.thread() % kSide;
  auto forEachLine = [&](unsigned lanesLoop, unsigned linesLoop,
                         function_ref<void(const Index &, Point)> body) {
    emit.ifLess(lane, tile.extents[lanesLoop], [&] {
      emit.loop(
          workgroup.thread() / kSide, tile.extents[linesLoop], kLinesAtOnce,
          [&](const Index &line) { body(line, tile.at(lanesLoop, lane).at(linesLoop, line)); });
    });
  };
  forEachLine(across, along, [&](const Index &line, Point point) {
    for (auto &[input, shared] : turned)
      store(emit, point.read(emit, input), shared + (line * kTileStride + lane));
  });
  workgroup.barrier();
  forEachLine(along, across, [&](const Index &line, Point point) {
    for (auto &[input, shared] : turned)
      point.values[input] = load(emit, shared + (lane * kTileStride + line));
    formula.map(point);
  });
}

} // namespace

void emitMap(Emitter &emit, const Formula &formula) {
  LoopNest nest = formula.nest();
  Loops loops = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), formula.mainOutput()));
  std::optional<unsigned> across = nest.loopToTranspose(loops);
  if (!across)
    return Workgroup::launchEach(emit, nest.volume(loops),
                                 [&](const Index &item) { formula.map(nest.at(loops, item)); });

  unsigned along = loops.pop_back_val();
  llvm::erase(loops, *across);
  Index tilesAlong = ceilDiv(nest.extents[along], kSide);
  Index tilesInPlane = tilesAlong * ceilDiv(nest.extents[*across], kSide);
  Workgroup::launch(
      emit, nest.volume(loops) * tilesInPlane, kWorkgroupThreads,
      [&](Workgroup &workgroup, const Index &number) {
        auto cut = [](const LoopNest &whole, unsigned loop, const Index &tile) {
          return whole.slice(loop, tile * kSide, min(kSide, whole.extents[loop] - tile * kSide));
        };
        Index within = number % tilesInPlane;
        LoopNest tile = nest.at(loops, number / tilesInPlane);
        tile = cut(cut(tile, *across, within / tilesAlong), along, within % tilesAlong);
        emitTile(emit, formula, workgroup, tile, *across, along);
      });
}

} // namespace rt::codegen::grid
