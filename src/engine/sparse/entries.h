// A tensor as a list of entries, in the order of another encoding's levels.
#pragma once

#include "engine/sparse/tree.h"

namespace rt::sparse {

struct Entries {
  /// For each level, each entry's coordinate.
  std::vector<std::vector<int64_t>> keys;
  /// Each entry's position among the source's values.
  std::vector<int64_t> sources;
};

/// Equal entries stay in the source's order.
Entries sortedEntries(const rt_sparse &from, uint32_t elementType, Levels order, bool dropsZeros);

/// `*sum += *term`
void addElement(uint32_t type, void *sum, const void *term);

} // namespace rt::sparse
