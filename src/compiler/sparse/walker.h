// The loops of a plan: they visit the points where the body matters, and no others.
#pragma once

#include "compiler/sparse/plan.h"

namespace rt::sparse {

/// Where a pattern stands in the last level that it has entered.
struct Cursor {
  Index position = 0;
  /// Past the positions that have the same coordinate.
  Index end = 1;
  /// Whether the entry is there, if that is known only at run time.
  mlir::Value isThere{};
};

/// A point in the loops, or one for each lane.
struct Site {
  llvm::SmallVector<Index> coordinates;
  llvm::SmallVector<Cursor, 2> cursors;
  Presence present = 0;
  Lanes lanes{};
  /// If the lanes are entries of a pattern: that, and their coordinates.
  int lanePattern = -1;
  mlir::Value laneCoordinates{};
};

class Walker {
public:
  using Visit = llvm::function_ref<void(const Site &)>;

  Walker(const Plan &plan, Callee &kernel);

  /// Shares the first loop among at most `mostTasks` tasks with about as many entries each. `run`
  /// gets the task's number, its share of the inputs' entries, and the site to walk from.
  void forEachTask(int64_t mostTasks,
                   llvm::function_ref<void(const Index &, const Index &, const Site &)> run);
  /// Emits the loops from depth `from` up to `to`.
  void walk(unsigned from, unsigned to, const Site &site, Visit visit);

  const Index &extentOf(unsigned loop) const { return extents_[loop]; }

  /// If set, it comes before the loop that settles the output, with the most steps of that loop.
  std::function<void(const Index &)> beforeSettling;
  /// If set, each step through a pattern's entries gives it the loop, and a later entry's site.
  /// The patterns present there are those whose rows that entry picks.
  std::function<void(unsigned, const Site &)> lookAhead;

private:
  struct Level {
    rt_sparse_level format;
    unsigned loop;
    Pointer positions{}, coordinates{};
    /// Of the coordinates.
    Index count = 0;
  };
  struct Span {
    Index begin, end;
  };
  /// A pattern's way through its coordinates in one loop.
  struct Reader {
    unsigned pattern;
    const Level *level;
    Span span;
    std::optional<Variable> at{};
    /// Its row is the same in every turn of the loop outside, so it is searched, not read through.
    bool isSearched = false;
  };
  using Readers = llvm::MutableArrayRef<Reader>;

  const Level *levelAt(unsigned pattern, unsigned loop) const;
  Span childrenOf(const Level &level, const Cursor &parent);
  Index coordinateAt(const Level &level, const Index &position);
  Index search(const Level &level, const Span &span, const Index &coordinate);
  Index peek(const Reader &reader);
  Cursor cursorAt(const Reader &reader, const Index &coordinate);
  bool needs(Presence present, unsigned depth) const;

  void countingLoop(unsigned depth, const Span &range, Site site, Visit next);
  void drivenLoop(unsigned depth, Reader &driver, Readers others, Site site, Visit next);
  void fetchAhead(const Reader &driver, const Index &position, Site site);
  void mergeBoth(unsigned depth, Readers readers, Site site, Visit next);
  void mergingLoop(unsigned depth, Readers readers, const Site &site, Visit next);
  /// Goes on with those of `readers` that have the site's coordinate, and moves them past it.
  void branch(unsigned depth, Readers readers, const Site &site, Visit next);

  Index entriesBefore(unsigned pattern, const Index &position);

  const Plan &plan_;
  Emitter &emit_;
  llvm::SmallVector<Index> extents_;
  std::vector<std::vector<Level>> levels_;
  /// The running task's part of the first loop, unless it has all.
  std::optional<Span> share_;
};

inline void prefetchLines(Emitter &emit, const Pointer &first, int64_t lines) {
  for (int64_t line = 0; line < lines; ++line)
    codegen::prefetch(emit,
                      first + line * codegen::kCacheLineBytes / codegen::bytesOf(first.element),
                      codegen::Cache::First);
}

} // namespace rt::sparse
