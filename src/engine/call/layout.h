// Putting a buffer into the layout that generated code takes.
#pragma once

#include "engine/call/value_check.h"
#include "engine/memory/ledger.h"

namespace rt {

/// The buffer in one of the `args` or `results` of an abi::Entry.
inline rt_unranked_memref descriptorIn(void *slot, const Parameter &parameter) {
  if (!parameter.ranked)
    return *static_cast<rt_unranked_memref *>(slot);
  return {static_cast<int64_t>(parameter.sizes.size()), slot};
}

/// Whether code that takes `parameter` can use `view` as it is.
bool fitsLayout(const Parameter &parameter, const View &view);

bool haveSameLayout(const Parameter &a, const Parameter &b);

/// Writes the ranked descriptor of a view that fits. Its `aligned` and `offset` give the view's
/// first element, with `offset` for the offset where the parameter leaves that open.
void writeDescriptor(const Parameter &parameter, const View &view, void *allocated, int64_t offset,
                     void *descriptor);

/// Copies `view` to a new block, in the layout that `place` takes, and writes its descriptor.
/// Returns the copy. Unless `fill`, its elements are left for the caller to copy.
View copyToLayout(const Place &place, const View &view, Ledger &ledger, void *descriptor,
                  bool fill = true);

} // namespace rt
