#include "compiler/cpu/tasks.h"

using namespace mlir;

namespace rt::codegen::cpu {

Index pointsPerTask(const Index &repeats, double cycles) {
  return max(Index(static_cast<int64_t>(kTaskCycles / cycles)) / max(repeats, 1), 1);
}

LoopNest Box::cut(LoopNest nest, ArrayRef<unsigned> loops) const {
  for (auto [loop, begin, count] : llvm::zip_equal(loops, begins, counts))
    nest = nest.slice(loop, begin, count);
  return nest;
}

SmallVector<Index> boxSides(ArrayRef<Index> extents, Index points, int64_t granule) {
  SmallVector<Index> sides(extents.size(), 1);
  for (auto [side, extent] : llvm::reverse(llvm::zip_equal(sides, extents))) {
    if (points.is(1) && granule == 1)
      break;
    // Equal parts, so that the last is no sliver.
    Index parts = max(extent / max(points, granule), 1);
    side = min(roundUp(ceilDiv(extent, parts), granule), extent);
    points = max(points / extent, 1);
    granule = 1;
  }
  return sides;
}

void forEachBox(Emitter &emit, ArrayRef<Index> extents, ArrayRef<Index> sides,
                function_ref<void(const Box &)> body) {
  SmallVector<Index> parts;
  Index tasks = 1;
  for (auto [extent, side] : llvm::zip_equal(extents, sides)) {
    parts.push_back(ceilDiv(extent, side));
    tasks = tasks * parts.back();
  }
  emit.parallelLoop(tasks, [&](const Index &task) {
    Box box{SmallVector<Index>(sides.size(), 0), SmallVector<Index>(sides)};
    Index rest = task;
    for (size_t i = sides.size(); i-- > 0;) {
      if (parts[i].is(1))
        continue;
      Index outer = i == 0 ? 0 : rest / parts[i];
      box.begins[i] = (rest - outer * parts[i]) * sides[i];
      rest = outer;
      if (!(parts[i] * sides[i]).sameAs(extents[i]))
        box.counts[i] = min(sides[i], extents[i] - box.begins[i]);
    }
    body(box);
  });
}

SmallVector<Index> extentsOf(const LoopNest &nest, ArrayRef<unsigned> loops) {
  return llvm::map_to_vector(loops, [&](unsigned loop) { return nest.extents[loop]; });
}

void forEachTask(Emitter &emit, const LoopNest &nest, ArrayRef<unsigned> loops, const Index &points,
                 int64_t granule, function_ref<void(const LoopNest &)> body) {
  SmallVector<Index> extents = extentsOf(nest, loops);
  forEachBox(emit, extents, boxSides(extents, points, granule),
             [&](const Box &box) { body(box.cut(nest, loops)); });
}

} // namespace rt::codegen::cpu
