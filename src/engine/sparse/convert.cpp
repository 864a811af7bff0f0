#include "engine/sparse/convert.h"

#include "engine/sparse/validate.h"
#include "support/element_type.h"
#include "support/error.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace rt::sparse {
namespace {

using Kind = SparseField::Kind;

void refuseIf(const std::string &problem) {
  if (!problem.empty())
    throw Error(RT_ERROR_INVALID_ARGUMENT, problem);
}

/// Validates `from`, and tells whether its arrays are as ordered and unique as `wanted` says. That
/// takes one pass if they are, even if `from` does not claim so.
bool validateAgainst(const rt_sparse &from, Levels wanted, const Conversion &how) {
  std::vector<rt_sparse_level> stricter(from.levels, from.levels + from.level_count);
  bool isStricter = false, needsOrder = false;
  for (size_t index = stricter.size(); index-- > 0;) {
    rt_sparse_level &level = stricter[index];
    if (!hasCoordinates(level))
      continue;
    uint32_t claimed = level.flags;
    level.flags &= wanted[index].flags;
    needsOrder |= (claimed & ~level.flags & RT_LEVEL_NONUNIQUE) != 0;
    if (needsOrder)
      level.flags &= ~uint32_t{RT_LEVEL_NONORDERED};
    isStricter |= level.flags != claimed;
  }
  if (isStricter) {
    rt_sparse trial = from;
    trial.levels = stricter.data();
    if (problemWithArrays(trial, how.workers).empty())
      return true;
  }
  if (!how.trusted)
    refuseIf(problemWithArrays(from, how.workers));
  return !isStricter;
}

/// False if an index does not fit.
template <typename From, typename To>
bool copyIndices(const From *from, int64_t fromStride, To *to, int64_t toStride, Range range) {
  From all = 0;
  if (fromStride == 1 && toStride == 1) {
    for (int64_t index = range.begin; index < range.end; ++index) {
      all |= from[index];
      to[index] = static_cast<To>(from[index]);
    }
  } else {
    for (int64_t index = range.begin; index < range.end; ++index) {
      all |= from[index * fromStride];
      to[index * toStride] = static_cast<To>(from[index * fromStride]);
    }
  }
  return all == static_cast<To>(all);
}

/// The arrays of a field, one for each level that shares it.
std::vector<IndexArray> partsOf(const rt_sparse &from, const Descriptor &to, SparseField field) {
  const rt_sparse_level *level = from.levels + field.level;
  if (field.kind == Kind::Positions)
    return {{level->positions, from.position_bits, level->position_count}};
  std::vector<IndexArray> parts;
  for (int64_t part = 0; part < strideOf(to.levels[field.level]); ++part, ++level)
    parts.push_back(
        {level->coordinates, from.coordinate_bits, level->coordinate_count, strideOf(*level)});
  return parts;
}

void copyIndexField(const rt_sparse &from, Descriptor &to, SparseField field,
                    const Conversion &how) {
  std::vector<IndexArray> parts = partsOf(from, to, field);
  uint32_t bits =
      field.kind == Kind::Positions ? to.tensor.position_bits : to.tensor.coordinate_bits;
  int64_t stride = std::ssize(parts), count = std::ranges::min(parts, {}, &IndexArray::count).count;
  bool fits = how.borrows;
  for (int64_t part = 0; part < stride; ++part)
    fits = fits && parts[part].bits == bits && parts[part].stride == stride &&
           parts[part].data == static_cast<const char *>(parts[0].data) + part * (bits / 8);
  if (fits)
    return to.setField(field, const_cast<void *>(parts[0].data), count * stride);

  void *data = how.allocate(count * stride * (bits / 8));
  std::atomic<bool> whole = true;
  how.workers.forRanges(count, count * stride, [&](Range range) {
    for (int64_t part = 0; part < stride; ++part)
      withIndexType(parts[part].bits, [&](auto source) {
        withIndexType(bits, [&](auto target) {
          if (!copyIndices(static_cast<const decltype(source) *>(parts[part].data),
                           parts[part].stride, static_cast<decltype(target) *>(data) + part, stride,
                           range))
            whole = false;
        });
      });
  });
  if (!whole)
    refuseWidth(field, bits);
  to.setField(field, data, count * stride);
}

void copyFields(const rt_sparse &from, Descriptor &to, const Conversion &how) {
  for (SparseField field : fieldsOf(to.levels)) {
    if (field.kind != Kind::Values) {
      copyIndexField(from, to, field, how);
      continue;
    }
    uint64_t bytes = from.value_count * elementSize(how.elementType);
    void *values = how.borrows ? from.values : how.allocate(bytes);
    if (values != from.values && bytes != 0)
      std::memcpy(values, from.values, bytes);
    to.setField(field, values, from.value_count);
  }
}

/// Batches that are padded may have levels of different lengths, which one array cannot hold.
bool hasUnevenParts(const rt_sparse &from, Levels wanted) {
  for (size_t level = 1; level < wanted.size(); ++level)
    if (strideOf(wanted[level]) > 1 && wanted[level].format == RT_LEVEL_SINGLETON &&
        from.levels[level].coordinate_count != from.levels[level - 1].coordinate_count)
      return true;
  return false;
}

} // namespace

Descriptor::Descriptor(const rt_sparse &like, const int64_t *sizes)
    : sizes(sizes, sizes + like.rank), levels(like.levels, like.levels + like.level_count) {
  for (rt_sparse_level &level : levels) {
    level.positions = level.coordinates = nullptr;
    level.position_count = level.coordinate_count = 0;
  }
  tensor.rank = like.rank;
  tensor.sizes = this->sizes.data();
  tensor.level_count = like.level_count;
  tensor.levels = levels.data();
  tensor.position_bits = like.position_bits;
  tensor.coordinate_bits = like.coordinate_bits;
}

void Descriptor::setField(SparseField field, void *data, int64_t count) {
  rt_sparse_level *level = &levels[field.level];
  if (field.kind == Kind::Values) {
    tensor.values = data;
    tensor.value_count = count;
  } else if (field.kind == Kind::Positions) {
    level->positions = data;
    level->position_count = count;
  } else {
    for (int64_t part = 0, parts = strideOf(*level); part < parts; ++part) {
      level[part].coordinates =
          data ? static_cast<char *>(data) + part * (tensor.coordinate_bits / 8) : nullptr;
      level[part].coordinate_count = count / parts;
    }
  }
}

Array arrayOf(const rt_sparse &tensor, SparseField field) {
  const rt_sparse_level &level = tensor.levels[field.level];
  if (field.kind == Kind::Values)
    return {tensor.values, tensor.value_count};
  if (field.kind == Kind::Positions)
    return {level.positions, level.position_count};
  return {level.coordinates, level.coordinate_count * strideOf(level)};
}

void refuseWidth(SparseField field, uint32_t bits) {
  throw Error(RT_ERROR_INVALID_ARGUMENT,
              std::string("the ") + (field.kind == Kind::Positions ? "positions" : "coordinates") +
                  " of level " + std::to_string(field.level) + " do not fit in " +
                  std::to_string(bits) + " bits");
}

void convert(const rt_sparse &from, Descriptor &to, const Conversion &how) {
  refuseIf(problemWithBlocks(to.levels, from.sizes));
  if (!how.dropsZeros && haveSameFormats(levelsOf(from), to.levels) &&
      !hasUnevenParts(from, to.levels)) {
    if (validateAgainst(from, to.levels, how))
      return copyFields(from, to, how);
  } else if (!how.trusted) {
    refuseIf(problemWithArrays(from, how.workers));
  }
  try {
    rebuild(from, to, how);
  } catch (const std::length_error &) {
    throw std::bad_alloc();
  }
}

} // namespace rt::sparse
