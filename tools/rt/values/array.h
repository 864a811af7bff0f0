#pragma once

#include "values/element.h"

#include <cstdint>
#include <string>
#include <vector>

namespace rt::cli {

using Shape = std::vector<int64_t>;

/// NumPy's limit too.
inline constexpr size_t kMaxRank = 64;

/// Row-major data on the host, or the values of a sparse array's entries. A scalar has rank 0.
struct Array {
  const Element *element = nullptr;
  Shape shape;
  std::vector<std::byte> data;
  /// Of a sparse array: for each dimension, each entry's.
  std::vector<Shape> coordinates{};

  static Array zeros(const Element &element, const Shape &shape);
  /// A row-major copy of a view whose strides are counted in elements.
  static Array gather(const Element &element, const Shape &shape, const std::byte *first,
                      const int64_t *strides);

  bool isSparse() const { return !coordinates.empty(); }
  size_t count() const { return data.size() / element->size; }
  const std::byte *at(size_t position) const { return data.data() + position * element->size; }
  std::byte *at(size_t position) { return data.data() + position * element->size; }
  /// "2x3xf32".
  std::string typeText() const;
  /// The indices of a position in `data`: "[1, 2]".
  std::string indexText(size_t position) const;
};

/// Throws a Failure if no such array can exist.
size_t byteSize(const Element &element, const Shape &shape);
/// In elements.
Shape rowMajorStrides(const Shape &shape);

} // namespace rt::cli
