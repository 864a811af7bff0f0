// Builds a tensor of any encoding from its sorted entries, one level after the other.
#include "engine/sparse/convert.h"
#include "engine/sparse/entries.h"
#include "engine/values.h"
#include "support/error.h"

#include <algorithm>
#include <numeric>

namespace rt::sparse {
namespace {

using Indices = std::vector<int64_t>;

int64_t checkedProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > INT64_MAX / 16)
    throw Error(RT_ERROR_OUT_OF_MEMORY, "its dense levels would be larger than the address space");
  return product;
}

/// The levels of one batch, or of a tensor that has none.
class TreeBuilder {
public:
  TreeBuilder(const Descriptor &to, const Entries &entries, Range range)
      : positions(to.levels.size()), coordinates(to.levels.size()), places(range.end - range.begin),
        first(range.begin), to_(to), entries_(entries) {
    for (size_t level = batchLevelCount(to.levels); level < to.levels.size(); ++level) {
      if (hasPositions(to.levels[level]))
        addCompressed(level);
      else if (hasCoordinates(to.levels[level]))
        addFixed(level);
      else
        addDense(level);
    }
  }

  std::vector<Indices> positions, coordinates;
  /// Each entry's position in the latest level, which has `count` of them.
  Indices places;
  int64_t count = 1;
  int64_t first;

private:
  int64_t keyOf(size_t level, size_t entry) const { return entries_.keys[level][first + entry]; }

  void addDense(size_t level) {
    int64_t size = sizeOf(to_.levels[level], to_.sizes.data());
    count = checkedProduct(count, size);
    for (size_t entry = 0; entry < places.size(); ++entry)
      places[entry] = places[entry] * size + keyOf(level, entry);
  }

  void addCompressed(size_t level) {
    // A coordinate repeats for each different entry of the singletons below it.
    size_t last = level;
    while ((to_.levels[last].flags & RT_LEVEL_NONUNIQUE) && last + 1 < to_.levels.size() &&
           to_.levels[last + 1].format == RT_LEVEL_SINGLETON)
      ++last;
    Indices starts(count + 1);
    Indices &stored = coordinates[level];
    stored.reserve(places.size());
    int64_t parent = -1;
    for (size_t entry = 0; entry < places.size(); ++entry) {
      bool isNew = std::exchange(parent, places[entry]) != places[entry];
      for (size_t below = level; below <= last && !isNew; ++below)
        isNew = keyOf(below, entry) != keyOf(below, entry - 1);
      if (isNew) {
        ++starts[parent + 1];
        stored.push_back(keyOf(level, entry));
      }
      places[entry] = std::ssize(stored) - 1;
    }
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
    if (to_.levels[level].format == RT_LEVEL_COMPRESSED)
      positions[level] = std::move(starts);
    else
      for (int64_t index = 0; index < count; ++index)
        positions[level].insert(positions[level].end(), {starts[index], starts[index + 1]});
    count = std::ssize(stored);
  }

  /// A level with the same number of children for each parent. Zeros make up that number.
  void addFixed(size_t level) {
    int64_t kept = to_.levels[level].format == RT_LEVEL_SINGLETON ? 1 : to_.levels[level].kept;
    if (count > 0 && sizeOf(to_.levels[level], to_.sizes.data()) == 0)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "a singleton level cannot have the size 0");
    Indices &stored = coordinates[level];
    stored.reserve(checkedProduct(count, kept));
    Indices children;
    size_t entry = 0;
    for (int64_t parent = 0; parent < count; ++parent) {
      children.clear();
      size_t begin = entry;
      for (; entry < places.size() && places[entry] == parent; ++entry)
        if (children.empty() || children.back() != keyOf(level, entry))
          children.push_back(keyOf(level, entry));
      if (std::ssize(children) > kept)
        throw Error(RT_ERROR_INVALID_ARGUMENT,
                    "level " + std::to_string(level) + " of the encoding has room for " +
                        std::to_string(kept) + " of a group's entries, but one group has " +
                        std::to_string(children.size()));
      for (int64_t spare = 0; std::ssize(children) < kept; ++spare)
        if (!std::ranges::binary_search(children, spare))
          children.insert(std::ranges::lower_bound(children, spare), spare);
      for (; begin < entry; ++begin)
        places[begin] = parent * kept + (std::ranges::lower_bound(children, keyOf(level, begin)) -
                                         children.begin());
      stored.insert(stored.end(), children.begin(), children.end());
    }
    count = std::ssize(stored);
  }

  const Descriptor &to_;
  const Entries &entries_;
};

std::vector<TreeBuilder> buildTrees(const Descriptor &to, const Entries &entries) {
  size_t batchLevels = batchLevelCount(to.levels);
  auto batchOf = [&](int64_t entry) {
    int64_t batch = 0;
    for (size_t level = 0; level < batchLevels; ++level)
      batch = batch * sizeOf(to.levels[level], to.sizes.data()) + entries.keys[level][entry];
    return batch;
  };
  std::vector<TreeBuilder> trees;
  int64_t batches = batchCount(to.levels, to.sizes.data());
  trees.reserve(batches);
  Range range{0, 0};
  for (int64_t batch = 0; batch < batches; ++batch, range.begin = range.end) {
    while (range.end < std::ssize(entries.sources) && batchOf(range.end) == batch)
      ++range.end;
    trees.emplace_back(to, entries, range);
  }
  return trees;
}

void *allocateZeros(const Conversion &how, uint64_t bytes) {
  return std::memset(how.allocate(bytes), 0, bytes);
}

void writeIndices(const std::vector<TreeBuilder> &trees, Descriptor &to, SparseField field,
                  const Conversion &how) {
  bool isPositions = field.kind == SparseField::Kind::Positions;
  uint32_t bits = isPositions ? to.tensor.position_bits : to.tensor.coordinate_bits;
  int64_t parts = isPositions ? 1 : strideOf(to.levels[field.level]);
  auto indicesOf = [&](const TreeBuilder &tree, int64_t part) -> const Indices & {
    return (isPositions ? tree.positions : tree.coordinates)[field.level + part];
  };
  int64_t share = 0;
  for (const TreeBuilder &tree : trees)
    share = std::max(share, std::ssize(indicesOf(tree, 0)) * parts);
  int64_t count = checkedProduct(share, std::ssize(trees));
  void *data = allocateZeros(how, count * (bits / 8));
  withIndexType(bits, [&](auto zero) {
    using Index = decltype(zero);
    uint64_t all = 0;
    for (int64_t batch = 0; batch < std::ssize(trees); ++batch) {
      for (int64_t part = 0; part < parts; ++part) {
        int64_t next = batch * share + part;
        for (int64_t index : indicesOf(trees[batch], part)) {
          all |= index;
          static_cast<Index *>(data)[std::exchange(next, next + parts)] = static_cast<Index>(index);
        }
      }
    }
    if (all != static_cast<Index>(all))
      refuseWidth(field, bits);
  });
  to.setField(field, data, count);
}

void writeValues(const std::vector<TreeBuilder> &trees, const Entries &entries,
                 const rt_sparse &from, Descriptor &to, const Conversion &how) {
  size_t size = elementSize(how.elementType);
  int64_t share = 0;
  for (const TreeBuilder &tree : trees)
    share = std::max(share, tree.count);
  int64_t count = checkedProduct(share, std::ssize(trees));
  auto *values = static_cast<char *>(allocateZeros(how, count * size));
  to.setField({SparseField::Kind::Values}, values, count);
  for (const TreeBuilder &tree : trees) {
    for (size_t entry = 0; entry < tree.places.size(); ++entry) {
      char *target = values + tree.places[entry] * size;
      const char *source =
          static_cast<const char *>(from.values) + entries.sources[tree.first + entry] * size;
      if (entry > 0 && tree.places[entry - 1] == tree.places[entry])
        addElement(how.elementType, target, source);
      else
        copyScalar(target, source, how.elementType);
    }
    values += share * size;
  }
}

} // namespace

void rebuild(const rt_sparse &from, Descriptor &to, const Conversion &how) {
  bool isStructured =
      std::ranges::count(to.levels, RT_LEVEL_STRUCTURED, &rt_sparse_level::format) > 0;
  Entries entries = sortedEntries(from, how.elementType, to.levels, how.dropsZeros || isStructured);
  std::vector<TreeBuilder> trees = buildTrees(to, entries);
  for (SparseField field : fieldsOf(to.levels))
    if (field.kind != SparseField::Kind::Values)
      writeIndices(trees, to, field, how);
  writeValues(trees, entries, from, to, how);
}

} // namespace rt::sparse
