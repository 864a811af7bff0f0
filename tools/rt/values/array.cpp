#include "values/array.h"

#include "failure.h"

#include <algorithm>
#include <cstring>

namespace rt::cli {

size_t byteSize(const Element &element, const Shape &shape) {
  if (shape.size() > kMaxRank)
    throw Failure(Exit::Usage, "the array has more than " + counted(kMaxRank, "dimension"));
  // Zeros are left out of the product because an empty array's strides must not overflow either.
  auto bytes = static_cast<int64_t>(element.size);
  for (int64_t size : shape)
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes))
      throw Failure(Exit::Limit, "the array's size overflows 64 bits");
  return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<size_t>(bytes);
}

Shape rowMajorStrides(const Shape &shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return strides;
}

Array Array::zeros(const Element &element, const Shape &shape) {
  return {&element, shape, std::vector<std::byte>(byteSize(element, shape))};
}

Array Array::gather(const Element &element, const Shape &shape, const std::byte *first,
                    const int64_t *strides) {
  Array array = zeros(element, shape);
  if (array.data.empty())
    return array;
  if (std::ranges::equal(rowMajorStrides(shape), std::span(strides, shape.size()))) {
    std::memcpy(array.data.data(), first, array.data.size());
    return array;
  }
  Shape index(shape.size());
  int64_t offset = 0;
  for (size_t position = 0, count = array.count(); position < count; ++position) {
    std::memcpy(array.at(position), first + offset * static_cast<int64_t>(element.size),
                element.size);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        offset += strides[axis];
        break;
      }
      offset -= (shape[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
  }
  return array;
}

std::string Array::typeText() const {
  std::string text;
  for (int64_t size : shape)
    text += std::to_string(size) + "x";
  return text.append(element->name);
}

std::string Array::indexText(size_t position) const {
  std::string text;
  for (const Shape &column : coordinates)
    text += (text.empty() ? "" : ", ") + std::to_string(column[position]);
  for (int64_t stride : isSparse() ? Shape() : rowMajorStrides(shape)) {
    text += (text.empty() ? "" : ", ") + std::to_string(position / stride);
    position %= stride;
  }
  return "[" + text + "]";
}

} // namespace rt::cli
