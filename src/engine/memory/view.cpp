#include "engine/memory/view.h"

namespace rt {

const char *measure(View &view) {
  int64_t count = 1;
  int64_t below = 0; // how far it reaches from its first element
  int64_t above = 1;
  bool dense = true;
  bool empty = false;
  bool overflow = false;
  for (size_t dim = view.sizes.size(); dim-- > 0;) {
    int64_t size = view.sizes[dim];
    if (size < 0)
      return "a size is negative";
    empty |= size == 0;
    dense &= size == 1 || view.strides[dim] == count;
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(size - 1, view.strides[dim], &reach);
    if (reach < 0)
      overflow |= __builtin_sub_overflow(below, reach, &below);
    else
      overflow |= __builtin_add_overflow(above, reach, &above);
    overflow |= __builtin_mul_overflow(count, size, &count);
  }
  view.low = view.high = reinterpret_cast<uintptr_t>(view.first);
  view.count = empty ? 0 : count;
  view.dense = dense || empty;
  if (empty)
    return nullptr;
  if (!view.first)
    return "its data pointer is null";
  constexpr uintptr_t kAddressSpace = uintptr_t{1} << 60;
  if (overflow || __builtin_mul_overflow(count, view.elementSize, &count) ||
      __builtin_mul_overflow(below, view.elementSize, &below) ||
      __builtin_mul_overflow(above, view.elementSize, &above) ||
      __builtin_sub_overflow(view.low, below, &view.low) ||
      __builtin_add_overflow(view.high, above, &view.high) || view.high - view.low > kAddressSpace)
    return "its sizes and strides reach past the address space";
  return nullptr;
}

const char *readView(rt_unranked_memref memref, int64_t elementSize, View &view) {
  if (readPlainView(memref, elementSize, view))
    return nullptr;
  if (!memref.descriptor)
    return "its descriptor is null";
  if (memref.rank < 0)
    return "its rank is negative";
  const auto &header = *static_cast<const rt_memref_header *>(memref.descriptor);
  int64_t offset = 0;
  if (__builtin_mul_overflow(header.offset, elementSize, &offset))
    return "its offset reaches past the address space";
  // As integers, since a wrong offset may wrap.
  uintptr_t first = reinterpret_cast<uintptr_t>(header.aligned) + static_cast<uintptr_t>(offset);
  view.first = header.aligned ? reinterpret_cast<char *>(first) : nullptr; // NOLINT(*-int-to-ptr)
  view.sizes = {rt_memref_sizes(memref), static_cast<size_t>(memref.rank)};
  view.strides = rt_memref_strides(memref);
  view.elementSize = elementSize;
  return measure(view);
}

View viewOf(rt_unranked_memref memref, int64_t elementSize) {
  View view{};
  readView(memref, elementSize, view);
  return view;
}

} // namespace rt
