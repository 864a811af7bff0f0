#include "engine/sparse/tree.h"

#include "engine/device/cpu.h"
#include "engine/threads/loop_pieces.h"

#include <algorithm>

namespace rt::sparse {
namespace {

/// A vectorized pass over this many elements takes about as long as waking a thread.
constexpr int64_t kWorkPerThread = int64_t{1} << 16;

class RangeJob final : public ThreadPool::Job {
public:
  RangeJob(int64_t count, int64_t seats, const std::function<void(Range)> &visit)
      : pieces_(count, seats), visit_(visit) {}

  void work(int64_t seat) override {
    pieces_.drain(seat, [&](int64_t begin, int64_t end) {
      visit_({begin, end});
      return true;
    });
  }

private:
  LoopPieces pieces_;
  const std::function<void(Range)> &visit_;
};

} // namespace

Range Level::childrenOf(int64_t parent) const {
  auto at = [&](int64_t index) { return static_cast<int64_t>(positions[index]); };
  switch (format) {
  case RT_LEVEL_COMPRESSED:
    return {at(parent), at(parent + 1)};
  case RT_LEVEL_LOOSE_COMPRESSED:
    return {at(2 * parent), at(2 * parent + 1)};
  case RT_LEVEL_SINGLETON:
    return {parent, parent + 1};
  case RT_LEVEL_STRUCTURED:
    return {parent * kept, (parent + 1) * kept};
  default:
    return {parent * size, (parent + 1) * size};
  }
}

int64_t sizeOf(const rt_sparse_level &level, const int64_t *sizes) {
  if (level.block == 0)
    return sizes[level.dimension];
  return isInBlock(level) ? level.block : sizes[level.dimension] / level.block;
}

size_t batchLevelCount(Levels levels) {
  return std::ranges::count(levels, RT_LEVEL_BATCH, &rt_sparse_level::format);
}

int64_t batchCount(Levels levels, const int64_t *sizes) {
  int64_t count = 1;
  for (const rt_sparse_level &level : levels.first(batchLevelCount(levels)))
    if (__builtin_mul_overflow(count, sizeOf(level, sizes), &count))
      count = INT64_MAX;
  return count;
}

void forEachTree(const rt_sparse &tensor, const std::function<bool(const Tree &)> &visit) {
  Levels levels = levelsOf(tensor);
  int64_t batches = batchCount(levels, tensor.sizes);
  Tree tree;
  tree.firstLevel = batchLevelCount(levels);
  for (; tree.batch < batches; ++tree.batch) {
    tree.levels.clear();
    for (const rt_sparse_level &level : levels) {
      IndexArray positions{level.positions, tensor.position_bits, level.position_count};
      IndexArray coordinates{level.coordinates, tensor.coordinate_bits, level.coordinate_count,
                             strideOf(level)};
      tree.levels.push_back({level.format, level.flags, sizeOf(level, tensor.sizes), level.kept,
                             positions.share(tree.batch, batches),
                             coordinates.share(tree.batch, batches)});
    }
    tree.valueCount = tensor.value_count / batches;
    tree.firstValue = tree.valueCount * tree.batch;
    if (!visit(tree))
      return;
  }
}

void Workers::forRanges(int64_t count, int64_t work,
                        const std::function<void(Range)> &visit) const {
  int64_t seats = std::min({threads, count, work / kWorkPerThread});
  if (seats <= 1)
    return visit({0, count});
  RangeJob job(count, seats, visit);
  cpu.run(job, seats);
}

} // namespace rt::sparse
