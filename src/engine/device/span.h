// Ranges of addresses, and sets of them.
#pragma once

#include "engine/memory/view.h"

#include <algorithm>
#include <map>
#include <vector>

namespace rt {

inline uintptr_t addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline char *pointerTo(uintptr_t address) {
  return reinterpret_cast<char *>(address); // NOLINT(*-int-to-ptr)
}

struct Span {
  uintptr_t low = 0;
  uintptr_t high = 0;

  static Span of(const View &view) { return {view.low, view.high}; }
  static Span of(const void *begin, uint64_t bytes) {
    return {addressOf(begin), addressOf(begin) + bytes};
  }

  bool empty() const { return high <= low; }
  uint64_t size() const { return high - low; }
  bool contains(Span other) const { return low <= other.low && other.high <= high; }
  bool meets(Span other) const { return !within(other).empty(); }
  Span within(Span other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
};

/// The same elements, where the lowest lies at `low`.
inline View movedTo(View view, const void *low) {
  view.first = pointerTo(addressOf(view.first) - view.low + addressOf(low));
  measure(view);
  return view;
}

/// The elements in row-major order.
inline std::vector<char> packElements(const View &view) {
  std::vector<char> bytes(view.bytes());
  std::vector<int64_t> strides(view.sizes.size());
  setRowMajor(view.sizes, strides.data());
  View packed = view;
  packed.first = bytes.data();
  packed.strides = strides.data();
  measure(packed);
  copyElements(view, packed);
  return bytes;
}

/// In order, with those that overlap made one. Neighbours stay apart, as they may be two
/// allocations.
inline std::vector<Span> mergeOverlapping(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::low);
  std::vector<Span> merged;
  for (Span span : spans) {
    if (!merged.empty() && span.low < merged.back().high)
      merged.back().high = std::max(merged.back().high, span.high);
    else
      merged.push_back(span);
  }
  return merged;
}

class SpanSet {
public:
  void add(Span span) {
    if (span.empty())
      return;
    auto next = highs_.upper_bound(span.low);
    if (next != highs_.begin() && std::prev(next)->second >= span.low) {
      if ((--next)->second >= span.high)
        return;
      span.low = next->first;
    }
    for (; next != highs_.end() && next->first <= span.high; next = highs_.erase(next))
      span.high = std::max(span.high, next->second);
    highs_.emplace_hint(next, span.low, span.high);
  }

  /// Removes the parts that lie in `span`, and returns them.
  std::vector<Span> take(Span span) {
    std::vector<Span> taken;
    auto next = highs_.upper_bound(span.low);
    if (next != highs_.begin() && std::prev(next)->second > span.low)
      --next;
    while (!span.empty() && next != highs_.end() && next->first < span.high) {
      Span whole{next->first, next->second};
      taken.push_back(whole.within(span));
      next = highs_.erase(next);
      if (whole.low < span.low)
        highs_.emplace(whole.low, span.low);
      if (whole.high > span.high)
        highs_.emplace(span.high, whole.high);
    }
    return taken;
  }

private:
  /// By their lows. No two touch.
  std::map<uintptr_t, uintptr_t> highs_;
};

} // namespace rt
