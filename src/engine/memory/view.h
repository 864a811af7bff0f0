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
/// The same for a descriptor that is known to be right.
View viewOf(rt_unranked_memref memref, int64_t elementSize);

/// The same elements at the same indices.
bool isSameView(const View &a, const View &b);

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
