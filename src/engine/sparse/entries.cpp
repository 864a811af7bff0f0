#include "engine/sparse/entries.h"

#include "support/element_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace rt::sparse {
namespace {

template <typename T>
T loadAs(const void *from, size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char *>(from) + index * sizeof value, sizeof value);
  return value;
}

template <typename T>
void addAs(void *sum, const void *term, size_t parts = 1) {
  for (size_t part = 0; part < parts; ++part) {
    auto total = static_cast<T>(loadAs<T>(sum, part) + loadAs<T>(term, part));
    std::memcpy(static_cast<char *>(sum) + part * sizeof total, &total, sizeof total);
  }
}

void addBfloats(void *sum, const void *term) {
  auto widen = [](const void *bits) {
    return std::bit_cast<float>(uint32_t{loadAs<uint16_t>(bits)} << 16);
  };
  float total = widen(sum) + widen(term);
  auto bits = std::bit_cast<uint32_t>(total);
  auto rounded =
      static_cast<uint16_t>(std::isnan(total) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  std::memcpy(sum, &rounded, sizeof rounded);
}

bool isZero(uint32_t type, const char *element) {
  switch (type) {
  case RT_F16:
  case RT_BF16:
    return (loadAs<uint16_t>(element) & 0x7FFF) == 0;
  case RT_F32:
    return loadAs<float>(element) == 0;
  case RT_F64:
    return loadAs<double>(element) == 0;
  case RT_COMPLEX_F32:
    return loadAs<float>(element) == 0 && loadAs<float>(element, 1) == 0;
  case RT_COMPLEX_F64:
    return loadAs<double>(element) == 0 && loadAs<double>(element, 1) == 0;
  default:
    return std::all_of(element, element + elementSize(type), [](char byte) { return byte == 0; });
  }
}

class Collector {
public:
  Collector(const rt_sparse &from, uint32_t type, Levels order, bool dropsZeros)
      : from_(from), type_(type), order_(order), dropsZeros_(dropsZeros), point_(from.rank) {
    entries_.keys.resize(order.size());
    if (dropsZeros)
      return;
    entries_.sources.reserve(from.value_count);
    for (std::vector<int64_t> &keys : entries_.keys)
      keys.reserve(from.value_count);
  }

  Entries collect() {
    forEachTree(from_, [&](const Tree &tree) {
      std::ranges::fill(point_, 0);
      int64_t rest = tree.batch;
      for (size_t level = tree.firstLevel; level-- > 0; rest /= tree.levels[level].size)
        point_[from_.levels[level].dimension] += rest % tree.levels[level].size * weightOf(level);
      descend(tree, tree.firstLevel, 0);
      return true;
    });
    return std::move(entries_);
  }

private:
  int64_t weightOf(size_t index) const {
    const rt_sparse_level &level = from_.levels[index];
    return level.block == 0 || isInBlock(level) ? 1 : level.block;
  }

  void descend(const Tree &tree, size_t index, int64_t parent) {
    if (index == tree.levels.size())
      return add(tree.firstValue + parent);
    const Level &level = tree.levels[index];
    int64_t &coordinate = point_[from_.levels[index].dimension];
    int64_t base = coordinate, weight = weightOf(index);
    auto [begin, end] = level.childrenOf(parent);
    for (int64_t position = begin; position < end; ++position) {
      coordinate = base + weight * (level.format == RT_LEVEL_DENSE
                                        ? position - begin
                                        : static_cast<int64_t>(level.coordinates[position]));
      descend(tree, index + 1, position);
    }
    coordinate = base;
  }

  void add(int64_t source) {
    if (dropsZeros_ &&
        isZero(type_, static_cast<const char *>(from_.values) + source * elementSize(type_)))
      return;
    entries_.sources.push_back(source);
    for (size_t index = 0; index < order_.size(); ++index) {
      const rt_sparse_level &level = order_[index];
      int64_t key = point_[level.dimension];
      if (level.block != 0)
        key = isInBlock(level) ? key % level.block : key / level.block;
      entries_.keys[index].push_back(key);
    }
  }

  const rt_sparse &from_;
  uint32_t type_;
  Levels order_;
  bool dropsZeros_;
  std::vector<int64_t> point_;
  Entries entries_;
};

bool isSortedFrom(const Entries &entries, size_t firstLevel) {
  for (size_t entry = 1; entry < entries.sources.size(); ++entry) {
    for (const std::vector<int64_t> &keys : std::span(entries.keys).subspan(firstLevel)) {
      if (keys[entry - 1] > keys[entry])
        return false;
      if (keys[entry - 1] < keys[entry])
        break;
    }
  }
  return true;
}

/// Where each of `keys`, which are below `size`, goes in a stable sort.
std::vector<int64_t> ranksOf(const std::vector<int64_t> &keys, int64_t size) {
  std::vector<int64_t> ranks(keys.size());
  if (size / 8 > std::ssize(keys)) {
    std::vector<int64_t> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t entry) { return std::pair(keys[entry], entry); });
    for (int64_t rank = 0; rank < std::ssize(order); ++rank)
      ranks[order[rank]] = rank;
    return ranks;
  }
  std::vector<int64_t> next(size);
  for (int64_t key : keys)
    ++next[key];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
  std::ranges::transform(keys, ranks.begin(), [&](int64_t key) { return next[key]++; });
  return ranks;
}

void sortByLevel(Entries &entries, size_t level, int64_t size) {
  std::vector<int64_t> ranks = ranksOf(entries.keys[level], size), moved(ranks.size());
  auto move = [&](std::vector<int64_t> &column) {
    for (size_t entry = 0; entry < ranks.size(); ++entry)
      moved[ranks[entry]] = column[entry];
    column.swap(moved);
  };
  std::ranges::for_each(entries.keys, move);
  move(entries.sources);
}

} // namespace

Entries sortedEntries(const rt_sparse &from, uint32_t elementType, Levels order, bool dropsZeros) {
  Entries entries = Collector(from, elementType, order, dropsZeros).collect();
  // A transposition, for one, needs only its first level sorted.
  size_t unsorted = 0;
  while (unsorted < order.size() && !isSortedFrom(entries, unsorted))
    ++unsorted;
  while (unsorted-- > 0)
    sortByLevel(entries, unsorted, sizeOf(order[unsorted], from.sizes));
  return entries;
}

void addElement(uint32_t type, void *sum, const void *term) {
  switch (type) {
  case RT_BOOL:
    *static_cast<uint8_t *>(sum) = loadAs<uint8_t>(sum) != 0 || loadAs<uint8_t>(term) != 0;
    return;
  case RT_F16:
    return addAs<_Float16>(sum, term);
  case RT_BF16:
    return addBfloats(sum, term);
  case RT_F32:
  case RT_COMPLEX_F32:
    return addAs<float>(sum, term, elementSize(type) / sizeof(float));
  case RT_F64:
  case RT_COMPLEX_F64:
    return addAs<double>(sum, term, elementSize(type) / sizeof(double));
  default:
    withIndexType(8 * elementSize(type), [&](auto zero) { addAs<decltype(zero)>(sum, term); });
  }
}

} // namespace rt::sparse
