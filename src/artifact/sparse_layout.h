// Which encodings exist, and the arrays that compiled code takes for each.
#pragma once

#include "artifact/artifact.h"

#include <span>

namespace rt {

using Levels = std::span<const rt_sparse_level>;

inline bool hasPositions(const rt_sparse_level &level) {
  return level.format == RT_LEVEL_COMPRESSED || level.format == RT_LEVEL_LOOSE_COMPRESSED;
}
inline bool hasCoordinates(const rt_sparse_level &level) {
  return level.format != RT_LEVEL_DENSE && level.format != RT_LEVEL_BATCH;
}
inline bool isInBlock(const rt_sparse_level &level) { return level.flags & RT_LEVEL_IN_BLOCK; }
inline int64_t strideOf(const rt_sparse_level &level) {
  return level.coordinate_stride == 0 ? 1 : level.coordinate_stride;
}
inline Levels levelsOf(const rt_sparse &tensor) {
  return {tensor.levels, static_cast<size_t>(tensor.level_count)};
}

/// One of a tensor's arrays. Compiled code takes a sparse tensor as its dynamic sizes and then
/// these, each a contiguous buffer of rank 1.
struct SparseField {
  enum class Kind : uint8_t { Positions, Coordinates, Values };
  Kind kind;
  /// The first of those that share an array of structures.
  size_t level = 0;
};

std::vector<SparseField> fieldsOf(Levels levels);

/// What is wrong with an encoding; empty if nothing is.
std::string problemWithEncoding(const rt_sparse &encoding);
/// The same for one in which arrays are to be made.
std::string problemWithLayout(const rt_sparse &encoding);

/// Whether the arrays mean the same, whatever their widths, strides, order and uniqueness.
bool haveSameFormats(Levels a, Levels b);

/// A descriptor with no sizes or arrays, which points into `encoding`.
rt_sparse descriptorOf(const SparseEncoding &encoding, size_t rank);

} // namespace rt
