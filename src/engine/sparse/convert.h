// From one encoding to another.
#pragma once

#include "engine/sparse/tree.h"

namespace rt::sparse {

/// A descriptor with what it points to, but for the arrays.
class Descriptor {
public:
  /// In the encoding of `like`, with no arrays yet.
  Descriptor(const rt_sparse &like, const int64_t *sizes);
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;

  /// Points the levels that share the field at `data`, which has `count` elements.
  void setField(SparseField field, void *data, int64_t count);

  std::vector<int64_t> sizes;
  std::vector<rt_sparse_level> levels;
  rt_sparse tensor{};
};

struct Array {
  const void *data;
  int64_t count;
};
/// All of a field of a tensor that has a layout which compiled code takes.
Array arrayOf(const rt_sparse &tensor, SparseField field);

struct Conversion {
  uint32_t elementType;
  /// Gives memory that outlives the conversion, or throws.
  std::function<void *(uint64_t bytes)> allocate;
  Workers workers;
  /// The source has been validated before.
  bool trusted = false;
  /// The result may point at those of the source's arrays that need no change.
  bool borrows = false;
  bool dropsZeros = false;
};

/// Validates `from`, whose descriptor has been checked, and fills in the arrays of `to`. Equal
/// entries are added up where the order changes. Throws an Error if `from` is not valid, or `to`
/// cannot hold it.
void convert(const rt_sparse &from, Descriptor &to, const Conversion &how);

/// The general way, entry by entry, for a `from` that is valid.
void rebuild(const rt_sparse &from, Descriptor &to, const Conversion &how);

/// Throws the Error for an index that is too large for its type.
[[noreturn]] void refuseWidth(SparseField field, uint32_t bits);

} // namespace rt::sparse
