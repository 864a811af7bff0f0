// Validates a compressed level with no branch for each row. Its coordinates are sorted if they step
// down only where a row starts, so it is enough to count both kinds of step.
#include "engine/sparse/validate.h"

#include <algorithm>
#include <atomic>
#include <limits>

namespace rt::sparse {
namespace {

/// Few enough that their coordinates are still in the cache when the rows' starts are looked up.
constexpr int64_t kRowsAtOnce = 512;

template <typename Position, typename Coordinate>
struct Scan {
  const Position *positions;
  const Coordinate *coordinates;
  uint64_t count;
  uint64_t size;

  [[gnu::always_inline]] bool block(int64_t firstRow, int64_t endRow) const {
    Position backwards = 0;
    for (int64_t row = firstRow; row < endRow; ++row)
      backwards |= positions[row] > positions[row + 1];
    uint64_t begin = positions[firstRow], end = positions[endRow];
    if (backwards || end > count)
      return false;
    if (begin == end)
      return true;

    // As wide as the coordinates, so that the loop vectorizes well.
    if (end - begin > std::numeric_limits<Coordinate>::max())
      return false;
    Coordinate descents = 0, largest = coordinates[begin];
    for (uint64_t next = begin + 1; next < end; ++next) {
      descents += coordinates[next] <= coordinates[next - 1];
      largest = std::max(largest, coordinates[next]);
    }
    for (int64_t row = firstRow + 1; row < endRow && end - begin > 1; ++row) {
      uint64_t start = positions[row];
      uint64_t inside = std::clamp(start, begin + 1, end - 1);
      descents -= (start == inside) & (start != positions[row + 1]) &
                  (coordinates[inside] <= coordinates[inside - 1]);
    }
    return descents == 0 && largest < size;
  }

  [[gnu::always_inline]] bool blocks(Range rows) const {
    for (int64_t row = rows.begin; row < rows.end; row += kRowsAtOnce)
      if (!block(row, std::min(row + kRowsAtOnce, rows.end)))
        return false;
    return true;
  }

#if defined(__x86_64__)
  [[gnu::target("avx2")]] bool withAvx2(Range rows) const { return blocks(rows); }
#endif

  bool operator()(Range rows) const {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
      return withAvx2(rows);
#endif
    return blocks(rows);
  }
};

template <typename Position, typename Coordinate>
bool scanLevel(const Level &level, int64_t parents, const Workers &workers) {
  const Scan<Position, Coordinate> scan{static_cast<const Position *>(level.positions.data),
                                        static_cast<const Coordinate *>(level.coordinates.data),
                                        static_cast<uint64_t>(level.coordinates.count),
                                        static_cast<uint64_t>(level.size)};
  std::atomic<bool> sorted = true;
  workers.forRanges(parents, level.coordinates.count + 4 * parents, [&](Range rows) {
    if (sorted.load(std::memory_order_relaxed) && !scan(rows))
      sorted.store(false, std::memory_order_relaxed);
  });
  return sorted;
}

} // namespace

bool isStrictlySorted(const Level &level, int64_t parents, const Workers &workers) {
  uint32_t positionBits = level.positions.bits, coordinateBits = level.coordinates.bits;
  if (level.coordinates.stride != 1 || positionBits < 32 || coordinateBits < 32)
    return false;
  if (positionBits == 32)
    return coordinateBits == 32 ? scanLevel<uint32_t, uint32_t>(level, parents, workers)
                                : scanLevel<uint32_t, uint64_t>(level, parents, workers);
  return coordinateBits == 32 ? scanLevel<uint64_t, uint32_t>(level, parents, workers)
                              : scanLevel<uint64_t, uint64_t>(level, parents, workers);
}

} // namespace rt::sparse
