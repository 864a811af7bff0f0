// Reading a sparse tensor's descriptor as a tree of levels.
#pragma once

#include "artifact/sparse_layout.h"

#include <functional>

namespace rt {
struct CpuResources;
}

namespace rt::sparse {

/// Calls `use` with a zero of the unsigned type that has `bits`.
template <typename Use>
auto withIndexType(uint32_t bits, Use use) {
  switch (bits) {
  case 8:
    return use(uint8_t{});
  case 16:
    return use(uint16_t{});
  case 32:
    return use(uint32_t{});
  default:
    return use(uint64_t{});
  }
}

struct IndexArray {
  const void *data = nullptr;
  uint32_t bits = 64;
  int64_t count = 0;
  int64_t stride = 1;

  uint64_t operator[](int64_t index) const {
    return withIndexType(bits, [&](auto zero) -> uint64_t {
      return static_cast<const decltype(zero) *>(data)[index * stride];
    });
  }
  /// One of `parts` equal shares.
  IndexArray share(int64_t part, int64_t parts) const {
    return {static_cast<const char *>(data) + count / parts * part * stride * (bits / 8), bits,
            count / parts, stride};
  }
};

struct Range {
  int64_t begin;
  int64_t end;
};

struct Level {
  uint32_t format;
  uint32_t flags;
  int64_t size;
  int64_t kept;
  IndexArray positions;
  IndexArray coordinates;

  /// The positions of a parent's children. Only of a level that is valid.
  Range childrenOf(int64_t parent) const;
};

/// A whole tensor, or one batch of it.
struct Tree {
  std::vector<Level> levels;
  /// The batch levels before it count for nothing.
  size_t firstLevel = 0;
  int64_t batch = 0;
  int64_t firstValue = 0;
  int64_t valueCount = 0;
};

int64_t sizeOf(const rt_sparse_level &level, const int64_t *sizes);
size_t batchLevelCount(Levels levels);
/// The largest int64_t if there are more.
int64_t batchCount(Levels levels, const int64_t *sizes);
/// Stops at the first batch for which `visit` returns false.
void forEachTree(const rt_sparse &tensor, const std::function<bool(const Tree &)> &visit);

/// The threads that may share a pass over a tensor.
struct Workers {
  CpuResources &cpu;
  int64_t threads;

  /// Cuts [0, count) into ranges of `work` elements in all. `visit` must not throw.
  void forRanges(int64_t count, int64_t work, const std::function<void(Range)> &visit) const;
};

} // namespace rt::sparse
