#include "engine/call/layout.h"

#include "support/error.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

namespace rt {
namespace {

/// What an empty buffer points at. A branch-free check may still load or store one element.
alignas(abi::kAlignment) std::array<char, 256> nowhere;

bool isStrided(const Parameter &parameter) { return parameter.ranked && !parameter.rowMajor; }

/// The strides that the parameter leaves open step over everything that the others reach. Returns
/// how many elements lie before the first, and in all, or nothing if that overflows.
std::optional<std::pair<int64_t, int64_t>> chooseStrides(const Parameter &parameter, Extents sizes,
                                                         int64_t *strides) {
  int64_t before = 0;
  int64_t span = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    strides[dim] = parameter.strides[dim];
    if (strides[dim] == RT_DYNAMIC)
      continue;
    int64_t reach = 0;
    if (__builtin_mul_overflow(std::abs(strides[dim]), sizes[dim] - 1, &reach) ||
        __builtin_add_overflow(span, reach, &span))
      return std::nullopt;
    if (strides[dim] < 0)
      before += reach;
  }
  for (size_t dim = sizes.size(); dim-- > 0;)
    if (strides[dim] == RT_DYNAMIC) {
      strides[dim] = span;
      if (__builtin_mul_overflow(span, sizes[dim], &span))
        return std::nullopt;
    }
  return std::pair(before, span);
}

} // namespace

bool fitsLayout(const Parameter &parameter, const View &view) {
  if (view.count == 0)
    return true;
  if (!isElementAligned(parameter, view))
    return false;
  if (!isStrided(parameter))
    return view.dense;
  for (size_t dim = 0; dim < view.sizes.size(); ++dim)
    if (view.sizes[dim] != 1 && parameter.strides[dim] != RT_DYNAMIC &&
        parameter.strides[dim] != view.strides[dim])
      return false;
  return true;
}

bool haveSameLayout(const Parameter &a, const Parameter &b) {
  return isStrided(a) == isStrided(b) && (!isStrided(a) || a.strides == b.strides);
}

void writeDescriptor(const Parameter &parameter, const View &view, void *allocated, int64_t offset,
                     void *descriptor) {
  rt_unranked_memref memref{static_cast<int64_t>(view.sizes.size()), descriptor};
  int64_t *strides = rt_memref_strides(memref);
  for (size_t dim = 0; dim < view.sizes.size(); ++dim)
    rt_memref_sizes(memref)[dim] = view.sizes[dim];
  if (isStrided(parameter)) {
    for (size_t dim = 0; dim < view.sizes.size(); ++dim)
      strides[dim] =
          parameter.strides[dim] == RT_DYNAMIC ? view.strides[dim] : parameter.strides[dim];
    if (parameter.offset != RT_DYNAMIC)
      offset = parameter.offset;
  } else {
    setRowMajor(view.sizes, strides);
    offset = 0;
  }
  // As integers, since a fixed offset may put `aligned` outside the buffer.
  uintptr_t aligned = reinterpret_cast<uintptr_t>(view.count == 0 ? nowhere.data() : view.first) -
                      static_cast<uintptr_t>(offset) * view.elementSize;
  *static_cast<rt_memref_header *>(descriptor) = {allocated, reinterpret_cast<void *>(aligned),
                                                  offset}; // NOLINT(*-int-to-ptr)
}

View copyToLayout(const Place &place, const View &view, Ledger &ledger, void *descriptor,
                  bool fill) {
  const Parameter &parameter = place.parameter();
  rt_unranked_memref memref{static_cast<int64_t>(view.sizes.size()), descriptor};
  int64_t *strides = rt_memref_strides(memref);
  int64_t before = 0;
  int64_t bytes = view.count * view.elementSize;
  if (isStrided(parameter) && view.count != 0) {
    auto extent = chooseStrides(parameter, view.sizes, strides);
    if (!extent || __builtin_mul_overflow(extent->second, view.elementSize, &bytes))
      place.refuse("a copy in the layout of " + parameter.text + " would be too large");
    before = extent->first;
  } else {
    setRowMajor(view.sizes, strides);
  }

  char *block = nullptr;
  try {
    block = ledger.allocate(bytes);
  } catch (const Error &error) {
    throw Error(error.code(), place.text() + ": to copy it, " + error.what());
  }
  View copy = view;
  copy.first = block + before * view.elementSize;
  copy.strides = strides;
  measure(copy);
  if (overlapsItself(copy))
    place.refuse("the strides of " + parameter.text + " cannot hold the elements of " +
                 describeBuffer(parameter, parameter.elementType, view.sizes) + " apart");
  if (fill)
    copyElements(view, copy);
  if (fill && parameter.elementType == RT_BOOL)
    cleanBooleans(copy);
  writeDescriptor(parameter, copy, block, before, descriptor);
  copy.sizes = {rt_memref_sizes(memref), view.sizes.size()};
  return copy;
}

} // namespace rt
