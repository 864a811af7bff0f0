// Sparse `rt_value`s that the library owns.
#pragma once

#include "engine/memory/allocator.h"
#include "engine/sparse/convert.h"

#include <atomic>

namespace rt::sparse {

struct OwnedTensor final : Block::Attachment {
  OwnedTensor(const rt_sparse &like, const int64_t *sizes) : descriptor(like, sizes) {}

  /// Memory that lives as long as the tensor. Throws an Error if there is none.
  void *allocate(Allocator &allocator, uint64_t bytes);

  Descriptor descriptor;
  std::vector<BlockPtr> arrays;
  /// A result is validated when it is first an argument, since raw code may have made it.
  std::atomic<bool> validated = false;
};

rt_value valueOf(std::unique_ptr<OwnedTensor> tensor, uint32_t type, Allocator &allocator);

/// `value`, whose descriptor has been checked, in `encoding`. If it `borrows`, the result may point
/// at the value's arrays. Throws an Error if the value is not valid, or does not fit.
std::unique_ptr<OwnedTensor> converted(const rt_value &value, const rt_sparse &encoding,
                                       const Workers &workers, bool borrows);

/// What `rt_sparse_convert` does.
rt_value convertValue(const rt_value &value, const rt_sparse *encoding, const Workers &workers);

} // namespace rt::sparse
