// Strided views of memory: what they cover, whether they overlap, and copies between them.
#pragma once

#include "runtime/memref.h"

#include <cstdint>
#include <span>

namespace rt {

using Extents = std::span<const int64_t>;

struct View {
  char *first; // the element whose indices are all 0
  Extents sizes;
  const int64_t *strides; // in elements
  int64_t elementSize;
  /// The rest is filled in by `measure`.
  int64_t count;
  /// The addresses that it spans; equal if it is empty.
  uintptr_t low;
  uintptr_t high;
  /// Row-major with no gaps. The stride of a dimension of size 1 does not matter.
  bool dense;

  uint64_t bytes() const { return static_cast<uint64_t>(count * elementSize); }
};

/// How many 64-bit words a ranked descriptor has.
constexpr size_t descriptorWords(size_t rank) {
  return sizeof(rt_memref_header) / sizeof(int64_t) + 2 * rank;
}

inline void setRowMajor(Extents sizes, int64_t *strides) {
  uint64_t stride = 1; // unsigned, as the sizes of an empty buffer may overflow
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(sizes[dim]);
  }
}

/// Returns what is wrong with the view, or null.
const char *measure(View &view);
/// Reads and measures a descriptor. Returns what is wrong with it, or null.
const char *readView(rt_unranked_memref memref, int64_t elementSize, View &view);
/// A quick `readView` for what nearly every buffer is: not empty, at offset 0, and with exactly the
/// row-major strides. False for any other.
[[gnu::always_inline]] inline bool readPlainView(rt_unranked_memref memref, int64_t elementSize,
                                                 View &view) {
  const auto *header = static_cast<const rt_memref_header *>(memref.descriptor);
  if (!header || memref.rank < 0 || header->offset != 0 || !header->aligned)
    return false;
  const int64_t *sizes = rt_memref_sizes(memref);
  const int64_t *strides = sizes + memref.rank;
  int64_t count = 1;
  for (int64_t dim = memref.rank; dim-- > 0;)
    if (strides[dim] != count || sizes[dim] <= 0 ||
        __builtin_mul_overflow(count, sizes[dim], &count))
      return false;
  auto low = reinterpret_cast<uintptr_t>(header->aligned);
  if ((low | count) >> 56 != 0) // so that nothing below overflows
    return false;
  view = {static_cast<char *>(header->aligned),
          {sizes, static_cast<size_t>(memref.rank)},
          strides,
          elementSize,
          count,
          low,
          low + count * elementSize,
          true};
  return true;
}

/// `readView` for a descriptor that is known to be right.
View viewOf(rt_unranked_memref memref, int64_t elementSize);

inline bool haveSameSizes(const View &a, const View &b) {
  if (a.sizes.size() != b.sizes.size())
    return false;
  for (size_t dim = 0; dim < a.sizes.size(); ++dim) // quicker than the memcmp that std::equal calls
    if (a.sizes[dim] != b.sizes[dim])
      return false;
  return true;
}

/// The same elements at the same indices.
inline bool isSameView(const View &a, const View &b) {
  if (a.first != b.first || a.elementSize != b.elementSize || !haveSameSizes(a, b))
    return false;
  for (size_t dim = 0; dim < a.sizes.size(); ++dim)
    if (a.sizes[dim] > 1 && a.strides[dim] != b.strides[dim])
      return false;
  return true;
}

inline bool spansMeet(const View &a, const View &b) {
  return a.low < b.high && b.low < a.high && a.count != 0 && b.count != 0;
}
/// Whether they share a byte: the odd and the even elements of an array do not. Like the next, it
/// says yes for strides so tangled that it cannot tell quickly.
bool overlap(const View &a, const View &b);
/// Whether two indices name one element.
bool overlapsItself(const View &view);

/// They must have the same sizes, and not overlap.
void copyElements(const View &from, const View &to);

/// Whether every byte of a view of booleans is 0 or 1.
bool holdsCleanBooleans(const View &view);
/// Turns every other byte into 1.
void cleanBooleans(const View &view);

} // namespace rt
