#include "artifact/sparse_layout.h"

#include <algorithm>

namespace rt {
namespace {

constexpr int64_t kMostLevels = 64;
constexpr uint32_t kKnownLevelFlags = RT_LEVEL_NONUNIQUE | RT_LEVEL_NONORDERED | RT_LEVEL_IN_BLOCK;

const char *problemWithLevel(Levels levels, size_t index, int64_t rank) {
  const rt_sparse_level &level = levels[index];
  if (level.format > RT_LEVEL_BATCH || (level.flags & ~kKnownLevelFlags) != 0)
    return "has an unknown format or flag";
  if (level.dimension < 0 || level.dimension >= rank)
    return "is of a dimension that the tensor does not have";
  if (level.block < 0 || (level.block == 0 && isInBlock(level)))
    return "has a block size that is not positive";
  if (level.format == RT_LEVEL_BATCH && index > 0 && levels[index - 1].format != RT_LEVEL_BATCH)
    return "is a batch, but does not lead";
  if (level.format == RT_LEVEL_STRUCTURED && level.kept <= 0)
    return "is structured, but keeps no entry";
  return level.coordinate_stride < 0 ? "has a negative stride" : nullptr;
}

bool coversDimension(Levels levels, int64_t dimension) {
  std::vector<rt_sparse_level> parts;
  std::ranges::copy_if(levels, std::back_inserter(parts),
                       [&](const rt_sparse_level &level) { return level.dimension == dimension; });
  if (parts.size() == 1)
    return parts[0].block == 0;
  return parts.size() == 2 && parts[0].block == parts[1].block &&
         isInBlock(parts[0]) != isInBlock(parts[1]);
}

} // namespace

std::vector<SparseField> fieldsOf(Levels levels) {
  std::vector<SparseField> fields;
  for (size_t level = 0; level < levels.size(); level += strideOf(levels[level])) {
    if (hasPositions(levels[level]))
      fields.push_back({SparseField::Kind::Positions, level});
    if (hasCoordinates(levels[level]))
      fields.push_back({SparseField::Kind::Coordinates, level});
  }
  fields.push_back({SparseField::Kind::Values});
  return fields;
}

std::string problemWithEncoding(const rt_sparse &encoding) {
  if (encoding.rank < 1 || encoding.level_count < encoding.rank ||
      encoding.level_count > kMostLevels || !encoding.levels)
    return "it must have a level or two for each dimension, and at least one";
  for (uint32_t bits : {encoding.position_bits, encoding.coordinate_bits})
    if (bits != 8 && bits != 16 && bits != 32 && bits != 64)
      return "positions and coordinates have 8, 16, 32 or 64 bits, not " + std::to_string(bits);
  if (encoding.reserved[0] | encoding.reserved[1])
    return "a reserved field is not zero";
  Levels levels = levelsOf(encoding);
  for (size_t level = 0; level < levels.size(); ++level)
    if (const char *problem = problemWithLevel(levels, level, encoding.rank))
      return "level " + std::to_string(level) + " " + problem;
  for (int64_t dimension = 0; dimension < encoding.rank; ++dimension)
    if (!coversDimension(levels, dimension))
      return "dimension " + std::to_string(dimension) +
             " must be one level, or two with the same block size";
  return "";
}

std::string problemWithLayout(const rt_sparse &encoding) {
  if (std::string problem = problemWithEncoding(encoding); !problem.empty())
    return problem;
  Levels levels = levelsOf(encoding);
  for (size_t first = 0; first < levels.size(); first += strideOf(levels[first])) {
    auto shared = static_cast<size_t>(strideOf(levels[first]));
    auto joins = [&](const rt_sparse_level &level) {
      return level.format == RT_LEVEL_SINGLETON && strideOf(level) == strideOf(levels[first]);
    };
    if (shared > 1 && (shared > levels.size() - first || !hasCoordinates(levels[first]) ||
                       !std::ranges::all_of(levels.subspan(first + 1, shared - 1), joins)))
      return "level " + std::to_string(first) +
             " has a stride, but does not start so many levels of one array of structures";
  }
  return "";
}

bool haveSameFormats(Levels a, Levels b) {
  return std::ranges::equal(a, b, [](const rt_sparse_level &x, const rt_sparse_level &y) {
    return x.format == y.format && x.dimension == y.dimension && x.block == y.block &&
           isInBlock(x) == isInBlock(y) && x.kept == y.kept;
  });
}

rt_sparse descriptorOf(const SparseEncoding &encoding, size_t rank) {
  rt_sparse view{};
  view.rank = static_cast<int64_t>(rank);
  view.level_count = std::ssize(encoding.levels);
  view.levels = encoding.levels.data();
  view.position_bits = encoding.positionBits;
  view.coordinate_bits = encoding.coordinateBits;
  return view;
}

} // namespace rt
