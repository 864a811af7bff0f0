#include "values/entries.h"

#include "failure.h"
#include "values/format.h"

#include <algorithm>

namespace rt::cli {
namespace {

Shape pointOf(const Array &array, size_t entry) {
  Shape point;
  for (const Shape &column : array.coordinates)
    point.push_back(column[entry]);
  return point;
}

bool isZero(const Element &element, const std::byte *at) {
  return element.isInexact() ? loadNumber(element, at) == 0.0 : loadInteger(element, at) == 0;
}

void addTo(const Element &element, std::byte *sum, const std::byte *term) {
  if (element.isInexact())
    return storeNumber(element, sum, loadNumber(element, sum) + loadNumber(element, term));
  uint64_t total = loadInteger(element, sum) + loadInteger(element, term);
  storeInteger(element, sum, element.kind == Kind::Bool ? total != 0 : total);
}

} // namespace

Array emptySparse(const Element &element, const Shape &shape) {
  if (shape.empty() || shape.size() > kMaxRank)
    throw Failure(Exit::Usage, "a sparse array has 1 to " + counted(kMaxRank, "dimension") +
                                   ", not " + std::to_string(shape.size()));
  return {&element, shape, {}, std::vector<Shape>(shape.size())};
}

void addEntry(Array &array, std::span<const int64_t> point, const std::byte *value) {
  for (size_t axis = 0; axis < point.size(); ++axis)
    array.coordinates[axis].push_back(point[axis]);
  array.data.insert(array.data.end(), value, value + array.element->size);
}

Array toSparse(const Array &array) {
  if (array.isSparse())
    return array;
  Array sparse = emptySparse(*array.element, array.shape);
  Shape point(array.shape.size());
  for (size_t position = 0, count = array.count(); position < count; ++position) {
    if (!isZero(*array.element, array.at(position)))
      addEntry(sparse, point, array.at(position));
    for (size_t axis = point.size(); axis-- > 0;) {
      if (++point[axis] < array.shape[axis])
        break;
      point[axis] = 0;
    }
  }
  return sparse;
}

Array toDense(const Array &array) {
  if (!array.isSparse())
    return array;
  Array dense = Array::zeros(*array.element, array.shape);
  Shape strides = rowMajorStrides(array.shape);
  for (size_t entry = 0, count = array.count(); entry < count; ++entry) {
    int64_t position = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      position += array.coordinates[axis][entry] * strides[axis];
    addTo(*array.element, dense.at(position), array.at(entry));
  }
  return dense;
}

std::pair<Array, Array> onCommonEntries(const Array &a, const Array &b) {
  std::pair both(emptySparse(*a.element, a.shape), emptySparse(*b.element, b.shape));
  const Array zero = Array::zeros(*a.element, {});
  const Shape end(a.shape.size(), INT64_MAX);
  for (size_t i = 0, j = 0; i < a.count() || j < b.count();) {
    Shape left = i < a.count() ? pointOf(a, i) : end, right = j < b.count() ? pointOf(b, j) : end;
    const Shape &point = std::min(left, right);
    addEntry(both.first, point, left == point ? a.at(i++) : zero.at(0));
    addEntry(both.second, point, right == point ? b.at(j++) : zero.at(0));
  }
  return both;
}

std::string formatEntries(const Array &array) {
  constexpr size_t kShownAtEachEnd = 25;
  size_t count = array.count();
  std::string text = "sparse " + array.typeText() + " with " + std::to_string(count) +
                     (count == 1 ? " entry" : " entries");
  for (size_t entry = 0; entry < count; ++entry) {
    if (entry == kShownAtEachEnd && count > 2 * kShownAtEachEnd) {
      text += "\n ...";
      entry = count - kShownAtEachEnd;
    }
    text += "\n " + array.indexText(entry) + " " + formatScalar(*array.element, array.at(entry));
  }
  return text;
}

} // namespace rt::cli
