#include "engine/values.h"
#include "boundary.h"
#include "engine/device/device_values.h"

using namespace rt;

static_assert(sizeof(rt_value) == 64 && offsetof(rt_value, as) == 8 &&
                  offsetof(rt_value, device) == 24 && offsetof(rt_value, owner) == 32,
              "rt_value is part of the ABI");

size_t rt_element_size(rt_element_type type) { return elementSize(type); }

const char *rt_element_name(rt_element_type type) { return elementName(type); }

rt_value rt_scalar_value(rt_element_type type, const void *data) {
  rt_value value{};
  if (!data)
    return value;
  value.kind = RT_VALUE_SCALAR;
  value.element_type = type;
  copyScalar(&value.as, data, type);
  return value;
}

rt_value rt_pointer_value(void *pointer) {
  rt_value value{};
  value.kind = RT_VALUE_POINTER;
  value.as.pointer = pointer;
  return value;
}

rt_value rt_memref_value(rt_element_type type, int64_t rank, void *descriptor) {
  return ownedValue(type, {rank, descriptor}, nullptr);
}

rt_value rt_row_major_value(rt_element_type type, int64_t rank, void *descriptor) {
  const rt_unranked_memref memref{rank, descriptor};
  uint64_t stride = 1; // a call refuses sizes that overflow
  for (int64_t dimension = descriptor ? rank : 0; dimension-- > 0;) {
    rt_memref_strides(memref)[dimension] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(rt_memref_sizes(memref)[dimension]);
  }
  return rt_memref_value(type, rank, descriptor);
}

int64_t rt_value_rank(const rt_value *value) {
  if (value && value->kind == RT_VALUE_SPARSE && value->as.sparse)
    return value->as.sparse->rank;
  return value && value->kind == RT_VALUE_MEMREF ? value->as.memref.rank : 0;
}

const int64_t *rt_value_sizes(const rt_value *value) {
  if (value && value->kind == RT_VALUE_SPARSE && value->as.sparse)
    return value->as.sparse->sizes;
  const bool isBuffer = value && value->kind == RT_VALUE_MEMREF && value->as.memref.descriptor;
  return isBuffer ? rt_memref_sizes(value->as.memref) : nullptr;
}

void *rt_value_data(const rt_value *value) {
  if (!value || value->kind != RT_VALUE_MEMREF || !value->as.memref.descriptor)
    return nullptr;
  const auto &header = *static_cast<const rt_memref_header *>(value->as.memref.descriptor);
  if (!header.aligned)
    return nullptr;
  return static_cast<char *>(header.aligned) +
         header.offset * static_cast<int64_t>(elementSize(value->element_type));
}

rt_error *rt_value_allocate(rt_context *context, const rt_device *device, rt_element_type type,
                            int64_t rank, const int64_t *sizes, rt_value *out) {
  return guarded([&] {
    clearOutput(out);
    require(context, "context must not be null");
    require(rank >= 0, "rank must not be negative");
    require(sizes || rank == 0, "sizes must not be null");
    *out = allocateValueOn(unwrap(context)->allocator(), device, type,
                           {sizes, static_cast<size_t>(rank)});
  });
}

rt_error *rt_value_copy(const rt_value *from, const rt_value *to, const rt_options *options) {
  return guarded([&] {
    require(from && to, "from and to must not be null");
    copyValue(*from, *to, unwrap(options));
  });
}

void rt_value_release(rt_value *value) {
  if (value)
    releaseValue(*value);
}
