#include "engine/sparse/values.h"

#include "engine/device/cpu.h"
#include "engine/sparse/validate.h"
#include "support/error.h"

namespace rt::sparse {
namespace {

/// Null if the descriptor is the caller's.
OwnedTensor *ownerOf(const rt_value &value) {
  if (!value.owner)
    return nullptr;
  auto *owner = static_cast<OwnedTensor *>(static_cast<Block *>(value.owner)->attachment.get());
  return owner && &owner->descriptor.tensor == value.as.sparse ? owner : nullptr;
}

BlockPtr allocateBlock(Allocator &allocator, uint64_t bytes) {
  BlockPtr block = allocator.allocate(bytes);
  if (!block)
    throw Error(RT_ERROR_OUT_OF_MEMORY,
                "there is no memory for an array of " + std::to_string(bytes) + " bytes");
  return block;
}

} // namespace

void *OwnedTensor::allocate(Allocator &allocator, uint64_t bytes) {
  return arrays.emplace_back(allocateBlock(allocator, bytes))->data();
}

rt_value valueOf(std::unique_ptr<OwnedTensor> tensor, uint32_t type, Allocator &allocator) {
  BlockPtr owner = allocateBlock(allocator, 0);
  rt_value value{};
  value.kind = RT_VALUE_SPARSE;
  value.element_type = type;
  value.as.sparse = &tensor->descriptor.tensor;
  owner->attachment = std::move(tensor);
  value.owner = owner.release();
  return value;
}

std::unique_ptr<OwnedTensor> converted(const rt_value &value, const rt_sparse &encoding,
                                       const Workers &workers, bool borrows) {
  OwnedTensor *source = ownerOf(value);
  auto result = std::make_unique<OwnedTensor>(encoding, value.as.sparse->sizes);
  convert(
      *value.as.sparse, result->descriptor,
      {.elementType = value.element_type,
       .allocate = [&](uint64_t bytes) { return result->allocate(*workers.cpu.allocator, bytes); },
       .workers = workers,
       .trusted = source && source->validated,
       .borrows = borrows});
  result->validated = true;
  if (source)
    source->validated = true;
  return result;
}

rt_value convertValue(const rt_value &value, const rt_sparse *encoding, const Workers &workers) {
  auto refuseIf = [](const char *what, const std::string &problem) {
    if (!problem.empty())
      throw Error(RT_ERROR_INVALID_ARGUMENT, what + (" is not valid: " + problem));
  };
  if (value.kind != RT_VALUE_SPARSE)
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the value is not a sparse tensor");
  refuseIf("the sparse tensor", problemWithDescriptor(value.as.sparse, value.element_type));
  const rt_sparse &from = *value.as.sparse;
  Descriptor own(from, from.sizes);
  if (!problemWithLayout(own.tensor).empty())
    for (rt_sparse_level &level : own.levels)
      level.coordinate_stride = 0;
  if (!encoding)
    encoding = &own.tensor;
  refuseIf("the encoding", problemWithLayout(*encoding));
  if (encoding->rank != from.rank)
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the tensor has rank " + std::to_string(from.rank) +
                                               ", but the encoding has rank " +
                                               std::to_string(encoding->rank));
  return valueOf(converted(value, *encoding, workers, /*borrows=*/false), value.element_type,
                 *workers.cpu.allocator);
}

} // namespace rt::sparse
