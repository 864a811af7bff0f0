#include "program/sparse_values.h"

#include "program/call.h"
#include "program/library.h"
#include "runtime/runtime.h"
#include "runtime/sparse.h"
#include "values/entries.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

namespace rt::cli {
namespace {

/// An array of 64-bit coordinates for each dimension.
struct ListEncoding {
  ListEncoding(int64_t rank, uint32_t flags) : levels(rank) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      levels[axis].format = axis == 0 ? RT_LEVEL_COMPRESSED : RT_LEVEL_SINGLETON;
      levels[axis].flags = flags | (axis + 1 < rank ? RT_LEVEL_NONUNIQUE : 0);
      levels[axis].dimension = axis;
    }
    tensor.rank = tensor.level_count = rank;
    tensor.levels = levels.data();
    tensor.position_bits = tensor.coordinate_bits = 64;
  }

  std::vector<rt_sparse_level> levels;
  rt_sparse tensor{};
};

bool hasRoomFor(const rt_sparse &encoding, const Shape &point) {
  return std::ranges::all_of(std::span(encoding.levels, encoding.level_count),
                             [&](const rt_sparse_level &level) {
                               return level.format != RT_LEVEL_STRUCTURED || level.block == 0 ||
                                      level.dimension >= std::ssize(point) ||
                                      point[level.dimension] % level.block < level.kept;
                             });
}

} // namespace

rt_value toSparseValue(rt_context *context, const Array &array, const rt_parameter &parameter) {
  ListEncoding list(std::ssize(array.shape), RT_LEVEL_NONUNIQUE | RT_LEVEL_NONORDERED);
  const int64_t bounds[] = {0, static_cast<int64_t>(array.count())};
  list.levels[0].positions = bounds;
  list.levels[0].position_count = 2;
  for (size_t axis = 0; axis < list.levels.size(); ++axis) {
    list.levels[axis].coordinates = array.coordinates[axis].data();
    list.levels[axis].coordinate_count = bounds[1];
  }
  list.tensor.sizes = array.shape.data();
  list.tensor.values = const_cast<std::byte *>(array.data.data());
  list.tensor.value_count = bounds[1];
  rt_value given = rt_sparse_value(array.element->type, &list.tensor), value{};
  const rt_sparse *encoding = parameter.rank == list.tensor.rank ? parameter.encoding : nullptr;
  throwIfError(rt_sparse_convert(context, &given, encoding, &value));
  return value;
}

Array fromSparseValue(rt_context *context, const rt_value &value) {
  Values sorted(1);
  ListEncoding list(value.as.sparse->rank, 0);
  throwIfError(rt_sparse_convert(context, &value, &list.tensor, sorted.items.data()));
  const rt_sparse &tensor = *sorted.items[0].as.sparse;
  Array array = emptySparse(elementOf(static_cast<rt_element_type>(value.element_type)),
                            {tensor.sizes, tensor.sizes + tensor.rank});
  for (int64_t axis = 0; axis < tensor.rank; ++axis) {
    const auto *first = static_cast<const int64_t *>(tensor.levels[axis].coordinates);
    array.coordinates[axis].assign(first, first + tensor.value_count);
  }
  const auto *values = static_cast<const std::byte *>(tensor.values);
  array.data.assign(values, values + tensor.value_count * array.element->size);
  return array;
}

Array generateSparse(std::string_view text, const GeneratorDefaults &defaults,
                     const rt_sparse &encoding, uint64_t seed, size_t stream) {
  constexpr double kDensity = 0.1, kMostEntries = 1 << 20;
  if (text.starts_with("ones"))
    return toSparse(generate(text, defaults, seed, stream));
  Shape shape = describedShape(text, defaults);
  double elements = 1;
  for (int64_t size : shape)
    elements *= static_cast<double>(size);
  auto tries = static_cast<int64_t>(std::min(std::ceil(elements * kDensity), kMostEntries));
  std::set<Shape> points;
  std::seed_seq seeds{seed, seed >> 32, uint64_t{stream}, uint64_t{1}};
  std::mt19937_64 engine(seeds);
  for (Shape point(shape.size()); text.starts_with("random") && tries > 0; --tries) {
    std::ranges::transform(shape, point.begin(), [&](int64_t size) { return engine() % size; });
    if (hasRoomFor(encoding, point))
      points.insert(point);
  }
  Array values = generate(text, defaults, seed, stream, Shape{std::ssize(points)});
  Array array = emptySparse(*values.element, shape);
  for (const Shape &point : points)
    addEntry(array, point, values.at(array.count()));
  return array;
}

} // namespace rt::cli
