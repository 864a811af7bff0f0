#include "engine/sparse/validate.h"

#include "support/element_type.h"

#include <algorithm>

namespace rt::sparse {
namespace {

using std::to_string;

std::string problemWithArray(const void *data, int64_t count, size_t alignment) {
  if (count < 0)
    return "have a negative count";
  if (count > 0 && !data)
    return "are null";
  return reinterpret_cast<uintptr_t>(data) % alignment == 0 ? "" : "are not aligned to their type";
}

/// "coordinates[3] is -1": whoever gives an index with its top bit set most likely means that.
std::string describe(const char *name, const IndexArray &array, int64_t index) {
  auto value = static_cast<int64_t>(array[index]);
  if (array.bits == 32)
    value = static_cast<int32_t>(value);
  return std::string(name) + "[" + to_string(index) + "] is " + to_string(value);
}

class TreeValidator {
public:
  TreeValidator(const Tree &tree, const Workers &workers) : tree_(tree), workers_(workers) {}

  std::string run() {
    for (size_t first = tree_.firstLevel, end = 0; first < tree_.levels.size(); first = end) {
      end = first + 1;
      while (tree_.levels[first].format != RT_LEVEL_DENSE && end < tree_.levels.size() &&
             tree_.levels[end].format == RT_LEVEL_SINGLETON)
        ++end;
      if (!checkGroup(first, end))
        return problem_;
    }
    if (fits(tree_.valueCount, parents_))
      return "";
    return "it has " + to_string(tree_.valueCount) + " values, but its levels have " +
           to_string(parents_) + " entries";
  }

private:
  bool fail(size_t level, const std::string &problem) {
    problem_ = "level " + to_string(level) + ": " + problem;
    return false;
  }

  /// Batches are padded to one length.
  bool fits(int64_t count, uint64_t needed) const {
    auto have = static_cast<uint64_t>(count);
    return tree_.firstLevel > 0 ? have >= needed : have == needed;
  }

  bool checkPositionCount(size_t index) {
    const Level &level = tree_.levels[index];
    auto parents = static_cast<uint64_t>(parents_);
    bool loose = level.format == RT_LEVEL_LOOSE_COMPRESSED;
    uint64_t needed = loose ? 2 * parents : parents + 1;
    // MLIR's sparsifier leaves a loose level with a position to spare.
    if (fits(level.positions.count, needed) || (loose && fits(level.positions.count, needed + 1)))
      return true;
    return fail(index, "expected " + to_string(needed) + " positions, got " +
                           to_string(level.positions.count));
  }

  /// A level and the singletons after it, which have one coordinate each for each position.
  bool checkGroup(size_t first, size_t end) {
    const Level &head = tree_.levels[first];
    int64_t count = parents_;
    if (head.format == RT_LEVEL_COMPRESSED || head.format == RT_LEVEL_LOOSE_COMPRESSED) {
      if (!checkPositionCount(first))
        return false;
      count = head.coordinates.count;
    } else if (head.format != RT_LEVEL_SINGLETON &&
               __builtin_mul_overflow(
                   parents_, head.format == RT_LEVEL_DENSE ? head.size : head.kept, &count)) {
      return fail(first, "it has too many positions to count");
    }
    if (head.format == RT_LEVEL_COMPRESSED) {
      if (head.positions[0] != 0)
        return fail(first, describe("positions", head.positions, 0) + ", not 0");
      if (!fits(count, head.positions[parents_]))
        return fail(first, describe("positions", head.positions, parents_) + ", but there are " +
                               to_string(count) + " coordinates");
      count = static_cast<int64_t>(head.positions[parents_]);
    }
    if (head.format != RT_LEVEL_DENSE && !checkCoordinates(first, end, count))
      return false;
    parents_ = count;
    return true;
  }

  bool checkCoordinates(size_t first, size_t end, int64_t count) {
    const Level &head = tree_.levels[first];
    for (size_t level = first; level < end; ++level)
      if (!fits(tree_.levels[level].coordinates.count, count))
        return fail(level, "expected " + to_string(count) + " coordinates, got " +
                               to_string(tree_.levels[level].coordinates.count));
    if (head.format == RT_LEVEL_COMPRESSED && end == first + 1 &&
        isStrictlySorted(head, parents_, workers_))
      return true;
    if (!checkPositions(first, count))
      return false;
    return withIndexType(head.coordinates.bits, [&](auto zero) {
      for (int64_t parent = 0; parent < parents_; ++parent)
        if (!checkSiblings<decltype(zero)>(first, end, head.childrenOf(parent)))
          return false;
      return true;
    });
  }

  bool checkPositions(size_t index, int64_t count) {
    const Level &level = tree_.levels[index];
    if (level.format != RT_LEVEL_COMPRESSED && level.format != RT_LEVEL_LOOSE_COMPRESSED)
      return true;
    int64_t step = level.format == RT_LEVEL_COMPRESSED ? 1 : 2;
    for (int64_t low = 0; low < parents_ * step; low += step) {
      if (level.positions[low + 1] > static_cast<uint64_t>(count))
        return fail(index, describe("positions", level.positions, low + 1) + ", but there are " +
                               to_string(count) + " coordinates");
      if (level.positions[low] > level.positions[low + 1])
        return fail(index, "the positions go down: " + describe("positions", level.positions, low) +
                               " and " + describe("positions", level.positions, low + 1));
    }
    return true;
  }

  template <typename Coordinate>
  bool checkSiblings(size_t first, size_t end, Range siblings) {
    for (int64_t position = siblings.begin; position < siblings.end; ++position) {
      bool tied = position > siblings.begin;
      for (size_t index = first; index < end; ++index) {
        const Level &level = tree_.levels[index];
        const auto *here = static_cast<const Coordinate *>(level.coordinates.data) +
                           position * level.coordinates.stride;
        if (*here >= static_cast<uint64_t>(level.size))
          return fail(index, describe("coordinates", level.coordinates, position) +
                                 ", but the level's size is " + to_string(level.size));
        if (!tied || (level.flags & RT_LEVEL_NONORDERED)) {
          tied = false;
          continue;
        }
        Coordinate before = *(here - level.coordinates.stride);
        tied = before == *here;
        if (before > *here || (tied && !(level.flags & RT_LEVEL_NONUNIQUE)))
          return fail(index, describe("coordinates", level.coordinates, position) +
                                 " and follows " + to_string(before) + ", but the level is " +
                                 (tied ? "unique" : "ordered"));
      }
    }
    return true;
  }

  const Tree &tree_;
  const Workers &workers_;
  /// How many positions the level before has.
  int64_t parents_ = 1;
  std::string problem_;
};

} // namespace

std::string problemWithBlocks(Levels levels, const int64_t *sizes) {
  for (size_t index = 0; index < levels.size(); ++index) {
    const rt_sparse_level &level = levels[index];
    if (level.block != 0 && sizes[level.dimension] % level.block != 0)
      return "dimension " + to_string(level.dimension) + " is " +
             to_string(sizes[level.dimension]) + ", which is not a multiple of its block size " +
             to_string(level.block);
    if (level.format == RT_LEVEL_STRUCTURED && level.kept > sizeOf(level, sizes))
      return "level " + to_string(index) + " keeps more entries than its size";
  }
  return "";
}

std::string problemWithDescriptor(const rt_sparse *tensor, uint32_t type) {
  if (!tensor)
    return "its descriptor is null";
  if (std::string problem = problemWithEncoding(*tensor); !problem.empty())
    return problem;
  if (!tensor->sizes)
    return "its sizes are null";
  if (std::any_of(tensor->sizes, tensor->sizes + tensor->rank, [](int64_t n) { return n < 0; }))
    return "a size is negative";
  Levels levels = levelsOf(*tensor);
  if (std::string problem = problemWithBlocks(levels, tensor->sizes); !problem.empty())
    return problem;

  int64_t batches = batchCount(levels, tensor->sizes);
  std::string problem;
  auto check = [&](const char *name, const void *data, int64_t count, size_t alignment) {
    problem = problemWithArray(data, count, alignment);
    if (problem.empty() && (batches == 0 ? count : count % batches) != 0)
      problem = "do not divide into " + to_string(batches) + " batches";
    if (!problem.empty())
      problem = std::string("the ") + name + " " + problem;
    return problem.empty();
  };
  for (size_t index = 0; index < levels.size(); ++index) {
    const rt_sparse_level &level = levels[index];
    if ((!hasPositions(level) && level.position_count != 0) ||
        (!hasCoordinates(level) && level.coordinate_count != 0))
      return "level " + to_string(index) + " has an array that its format does not";
    if (!check("positions", level.positions, level.position_count, tensor->position_bits / 8) ||
        !check("coordinates", level.coordinates, level.coordinate_count,
               tensor->coordinate_bits / 8))
      return "level " + to_string(index) + ": " + problem;
  }
  if (!isElementType(type))
    return to_string(type) + " is not an element type";
  check("values", tensor->values, tensor->value_count, 1);
  return problem;
}

std::string problemWithArrays(const rt_sparse &tensor, const Workers &workers) {
  std::string problem;
  forEachTree(tensor, [&](const Tree &tree) {
    problem = TreeValidator(tree, workers).run();
    if (!problem.empty() && tree.firstLevel > 0)
      problem = "batch " + to_string(tree.batch) + ", " + problem;
    return problem.empty();
  });
  return problem;
}

} // namespace rt::sparse
