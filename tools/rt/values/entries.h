// Sparse arrays, which are lists of entries.
#pragma once

#include "values/array.h"

namespace rt::cli {

/// With no entry yet.
Array emptySparse(const Element &element, const Shape &shape);
void addEntry(Array &array, std::span<const int64_t> point, const std::byte *value);

/// Those of a dense array's elements that are not zero. A sparse one stays as it is.
Array toSparse(const Array &array);
/// Equal entries add up. A dense array stays as it is.
Array toDense(const Array &array);
/// The two with the same entries, in the same order: each gets zeros where only the other has one.
/// Both must be sorted, and have no entry twice.
std::pair<Array, Array> onCommonEntries(const Array &a, const Array &b);

/// One line for each entry; the middle of a long list is left out.
std::string formatEntries(const Array &array);

} // namespace rt::cli
