#include "sparse.h"

#include "arrays.h"
#include "errors.h"
#include "gil.h"

#include "runtime/runtime.h"
#include "runtime/sparse.h"

#include <algorithm>
#include <span>
#include <utility>

namespace rt::python {
namespace {

constexpr const char *kSparseModule = "libruntime._sparse";
constexpr const char *kEncodingModule = "libruntime._encoding";

struct OwnedSparse {
  explicit OwnedSparse(rt_value &from) : value(std::exchange(from, {})) {}
  OwnedSparse(OwnedSparse &&other) noexcept : OwnedSparse(other.value) {}
  ~OwnedSparse() { rt_value_release(&value); }

  rt_value value;
};

template <typename T>
std::span<T> makeIn(std::pmr::memory_resource &arena, size_t count) {
  auto *items = static_cast<T *>(arena.allocate(sizeof(T) * count, alignof(T)));
  std::uninitialized_value_construct_n(items, count);
  return {items, count};
}

rt_sparse &readEncoding(nb::handle encoding, std::pmr::memory_resource &arena) {
  auto given = nb::cast<nb::tuple>(encoding[0]);
  std::span<rt_sparse_level> levels = makeIn<rt_sparse_level>(arena, given.size());
  rt_sparse &tensor = makeIn<rt_sparse>(arena, 1)[0];
  for (size_t index = 0; index < levels.size(); ++index) {
    rt_sparse_level &level = levels[index];
    nb::handle fields = given[index];
    level.format = nb::cast<uint32_t>(fields[0]);
    level.flags = nb::cast<uint32_t>(fields[1]);
    level.dimension = nb::cast<int64_t>(fields[2]);
    level.block = nb::cast<int64_t>(fields[3]);
    level.kept = nb::cast<int64_t>(fields[4]);
    level.coordinate_stride = nb::cast<int64_t>(fields[5]);
    tensor.rank += !(level.flags & RT_LEVEL_IN_BLOCK);
  }
  tensor.level_count = std::ssize(levels);
  tensor.levels = levels.data();
  tensor.position_bits = nb::cast<uint32_t>(encoding[1]);
  tensor.coordinate_bits = nb::cast<uint32_t>(encoding[2]);
  return tensor;
}

/// The package has given each array one dimension, and the type that the encoding says.
rt_value readParts(nb::handle parts, std::pmr::memory_resource &arena) {
  if (nb::isinstance<OwnedSparse>(parts))
    return nb::cast<const OwnedSparse &>(parts).value;
  rt_sparse &tensor = readEncoding(parts[0], arena);
  auto shape = nb::cast<nb::tuple>(parts[1]);
  std::span<int64_t> sizes = makeIn<int64_t>(arena, shape.size());
  for (size_t dimension = 0; dimension < sizes.size(); ++dimension)
    sizes[dimension] = nb::cast<int64_t>(shape[dimension]);
  tensor.rank = std::ssize(sizes);
  tensor.sizes = sizes.data();
  for (int64_t index = 0; index < tensor.level_count; ++index) {
    auto &level = const_cast<rt_sparse_level &>(tensor.levels[index]);
    if (nb::object positions = parts[2][index]; !positions.is_none()) {
      level.positions = PyArray_DATA(arrayIn(positions));
      level.position_count = PyArray_SIZE(arrayIn(positions));
    }
    if (nb::object coordinates = parts[3][index]; !coordinates.is_none()) {
      level.coordinates = PyArray_DATA(arrayIn(coordinates));
      level.coordinate_count = PyArray_SIZE(arrayIn(coordinates));
    }
  }
  nb::object values = parts[4];
  tensor.values = PyArray_DATA(arrayIn(values));
  tensor.value_count = PyArray_SIZE(arrayIn(values));
  return rt_sparse_value(rt_element_type(describe(arrayIn(values), arena).element_type), &tensor);
}

/// Signed where that can hold every index, as SciPy and PyTorch have them.
rt_element_type indexTypeOf(uint32_t bits, int64_t largest) {
  if (bits == 32)
    return largest > INT32_MAX ? RT_U32 : RT_I32;
  return bits == 64 ? RT_I64 : bits == 16 ? RT_U16 : RT_U8;
}

nb::object partsOf(nb::handle owner) {
  const rt_value &value = nb::cast<const OwnedSparse &>(owner).value;
  const rt_sparse &tensor = *value.as.sparse;
  auto view = [&](const void *data, rt_element_type type, int64_t count, int64_t stride) {
    auto *first = static_cast<char *>(const_cast<void *>(data));
    RT_MEMREF(char, 1) descriptor{first, first, 0, {count}, {std::max<int64_t>(stride, 1)}};
    rt_value array = rt_memref_value(type, 1, &descriptor);
    array.flags = data == tensor.values ? 0 : RT_VALUE_READ_ONLY;
    nb::object viewed = borrowArray(array);
    setBase(viewed, nb::borrow(owner));
    return viewed;
  };
  nb::list shape, positions, coordinates;
  for (int64_t size : std::span(tensor.sizes, tensor.rank))
    shape.append(size);
  for (const rt_sparse_level &level : std::span(tensor.levels, tensor.level_count)) {
    bool hasPositions =
        level.format == RT_LEVEL_COMPRESSED || level.format == RT_LEVEL_LOOSE_COMPRESSED;
    bool isDense = level.format == RT_LEVEL_DENSE || level.format == RT_LEVEL_BATCH;
    positions.append(hasPositions ? view(level.positions,
                                         indexTypeOf(tensor.position_bits, level.coordinate_count),
                                         level.position_count, 1)
                                  : nb::none());
    coordinates.append(
        isDense ? nb::none()
                : view(level.coordinates,
                       indexTypeOf(tensor.coordinate_bits, tensor.sizes[level.dimension]),
                       level.coordinate_count, level.coordinate_stride));
  }
  return fromPackage(kEncodingModule, "Parts")(
      describeEncoding(&tensor), nb::tuple(shape), nb::tuple(positions), nb::tuple(coordinates),
      view(tensor.values, rt_element_type(value.element_type), tensor.value_count, 1));
}

nb::object asArray(nb::handle object) {
  try {
    return toArray(object, {}, /*written=*/true);
  } catch (const Mismatch &mismatch) {
    raise(RT_ERROR_INVALID_ARGUMENT, mismatch.message("a sparse tensor", "an array"));
  }
}

} // namespace

rt_value toSparse(nb::handle object, const rt_parameter &parameter,
                  std::pmr::memory_resource &arena, nb::object &keeper) {
  keeper = fromPackage(kSparseModule, "as_argument")(object, describeEncoding(parameter.encoding),
                                                     dtypeOf(parameter.element_type));
  if (keeper.is_none())
    throw Mismatch{aValueOfItsType(object) + ", not a libruntime.Sparse or a sparse array of " +
                   "SciPy or PyTorch"};
  return readParts(keeper, arena);
}

nb::object adoptSparse(rt_value &value) {
  return fromPackage(kSparseModule, "adopt")(OwnedSparse(value));
}

nb::object describeEncoding(const rt_sparse *encoding) {
  if (!encoding)
    return nb::none();
  nb::object makeLevel = fromPackage(kEncodingModule, "Level");
  nb::list levels;
  for (const rt_sparse_level &level : std::span(encoding->levels, encoding->level_count))
    levels.append(makeLevel(level.format, level.flags, level.dimension, level.block, level.kept,
                            level.coordinate_stride));
  return fromPackage(kEncodingModule, "Encoding")(nb::tuple(levels), encoding->position_bits,
                                                  encoding->coordinate_bits);
}

nb::object convertSparse(rt_context *context, nb::handle tensor, nb::handle encoding) {
  std::pmr::monotonic_buffer_resource arena;
  rt_value from{}, to{};
  try {
    from = readParts(tensor, arena);
  } catch (const Mismatch &mismatch) {
    raise(RT_ERROR_INVALID_ARGUMENT, mismatch.message("a sparse tensor", "numbers"));
  }
  const rt_sparse &wanted = readEncoding(encoding, arena);
  check(withoutGil([&] { return rt_sparse_convert(context, &from, &wanted, &to); }));
  return nb::cast(OwnedSparse(to));
}

void defineSparse(nb::module_ &module) {
  nb::class_<OwnedSparse>(module, "OwnedSparse").def("parts", partsOf);
  module.def("as_array", asArray);
}

} // namespace rt::python
