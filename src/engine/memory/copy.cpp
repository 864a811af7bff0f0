// Element-by-element work on strided views.
#include "engine/memory/view.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace rt {
namespace {

/// One loop, with its steps in bytes.
struct Axis {
  int64_t size;
  int64_t from;
  int64_t to;
};

/// The fewest loops that walk two views together, the innermost first.
class LoopNest {
public:
  LoopNest(const View &from, const View &to) {
    for (size_t dim = 0; dim < to.sizes.size(); ++dim)
      if (to.sizes[dim] > 1)
        axes_[count_++] = {to.sizes[dim], from.strides[dim] * from.elementSize,
                           to.strides[dim] * to.elementSize};
    std::sort(axes_.data(), axes_.data() + count_,
              [](Axis a, Axis b) { return std::abs(a.to) < std::abs(b.to); });
    mergeNeighbours();
  }

  /// Takes the innermost loop out of the nest.
  Axis takeInnermost() { return take(0); }

  /// Takes out the loop that reads with the smallest step, if that is smaller than `step`.
  Axis takeReadingCloserThan(int64_t step) {
    size_t best = count_;
    for (size_t i = 0; i < count_; ++i)
      if (axes_[i].from != 0 && std::abs(axes_[i].from) < std::abs(step)) {
        best = i;
        step = axes_[i].from;
      }
    return take(best);
  }

  template <typename Body>
  void run(char *from, char *to, Body body) const {
    std::array<int64_t, kMostAxes> index{};
    for (;;) {
      body(from, to);
      size_t i = 0;
      for (; i < count_ && ++index[i] == axes_[i].size; ++i) {
        index[i] = 0;
        from -= (axes_[i].size - 1) * axes_[i].from;
        to -= (axes_[i].size - 1) * axes_[i].to;
      }
      if (i == count_)
        return;
      from += axes_[i].from;
      to += axes_[i].to;
    }
  }

private:
  /// A view has under 2^63 elements, and each axis at least doubles them.
  static constexpr size_t kMostAxes = 64;

  Axis take(size_t i) {
    if (i >= count_)
      return {1, 0, 0};
    Axis axis = axes_[i];
    std::copy(axes_.data() + i + 1, axes_.data() + count_, axes_.data() + i);
    --count_;
    return axis;
  }

  void mergeNeighbours() {
    for (size_t i = 0; i + 1 < count_;) {
      Axis &inner = axes_[i];
      if (axes_[i + 1].from == inner.from * inner.size && axes_[i + 1].to == inner.to * inner.size)
        inner.size *= take(i + 1).size;
      else
        ++i;
    }
  }

  std::array<Axis, kMostAxes> axes_;
  size_t count_ = 0;
};

/// In tiles, so that a transposed view is read and written a cache line at a time.
template <size_t Size>
void copyPlane(const char *from, char *to, Axis rows, Axis columns, size_t size) {
  constexpr int64_t kTile = 32;
  int64_t width = rows.size > 1 ? kTile : columns.size;
  for (int64_t top = 0; top < rows.size; top += kTile)
    for (int64_t left = 0; left < columns.size; left += width)
      for (int64_t row = top; row < std::min(top + kTile, rows.size); ++row)
        for (int64_t column = left, end = std::min(left + width, columns.size); column < end;
             ++column)
          std::memcpy(to + row * rows.to + column * columns.to,
                      from + row * rows.from + column * columns.from, Size != 0 ? Size : size);
}

auto planeCopierFor(int64_t size) {
  switch (size) {
  case 1:
    return copyPlane<1>;
  case 2:
    return copyPlane<2>;
  case 4:
    return copyPlane<4>;
  case 8:
    return copyPlane<8>;
  case 16:
    return copyPlane<16>;
  default:
    return copyPlane<0>;
  }
}

template <typename Visit>
void forEachByte(const View &view, Visit visit) {
  if (view.count == 0)
    return;
  LoopNest nest(view, view);
  Axis run = nest.takeInnermost();
  nest.run(view.first, view.first, [&](char *, char *start) {
    auto *bytes = reinterpret_cast<uint8_t *>(start);
    if (run.to == 1) { // apart, so that it is vectorized
      std::for_each_n(bytes, run.size, visit);
      return;
    }
    for (int64_t i = 0; i < run.size; ++i)
      visit(bytes[i * run.to]);
  });
}

} // namespace

void copyElements(const View &from, const View &to) {
  if (to.count == 0)
    return;
  if (from.dense && to.dense) {
    std::memcpy(to.first, from.first, to.bytes());
    return;
  }
  LoopNest nest(from, to);
  Axis columns = nest.takeInnermost();
  int64_t size = to.elementSize;
  if (columns.from == size && columns.to == size) {
    size *= columns.size; // a whole run moves as one element
    columns = nest.takeInnermost();
  }
  Axis rows = nest.takeReadingCloserThan(columns.from);
  auto copy = planeCopierFor(size);
  nest.run(from.first, to.first,
           [&](char *source, char *target) { copy(source, target, rows, columns, size); });
}

bool holdsCleanBooleans(const View &view) {
  uint8_t bits = 0;
  forEachByte(view, [&bits](uint8_t byte) { bits |= byte; });
  return bits <= 1;
}

void cleanBooleans(const View &view) {
  forEachByte(view, [](uint8_t &byte) { byte = byte != 0; });
}

} // namespace rt
