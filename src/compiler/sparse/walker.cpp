#include "compiler/sparse/walker.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::sparse {
namespace {

/// The coordinate of a reader that has reached its end.
constexpr int64_t kExhausted = INT64_MAX;
/// How many registers of sums a loop over outputs keeps at once.
constexpr int64_t kRegistersPerStrip = 4;
/// Enough entries for a row of a dense operand to arrive from memory.
constexpr int64_t kEntriesAhead = 12;

bool repeats(const rt_sparse_level &level) { return level.flags & RT_LEVEL_NONUNIQUE; }

Value isEqual(Emitter &emit, const Index &a, const Index &b) {
  return compare(emit, arith::CmpIPredicate::eq, a, b);
}

} // namespace

Walker::Walker(const Plan &plan, Callee &kernel) : plan_(plan), emit_(kernel.emit) {
  for (const Loop &loop : plan.loops)
    extents_.push_back(loop.inBlock ? Index(loop.block)
                                    : kernel.index(plan.extents[loop.source]) / loop.weight());
  for (unsigned pattern = 0; pattern < plan.patterns.size(); ++pattern) {
    const Tensor &tensor = *plan.inputOf(pattern).tensor;
    std::vector<Level> &levels = levels_.emplace_back();
    for (auto [index, loop] : llvm::enumerate(plan.inputOf(pattern).leading)) {
      Level &level = levels.emplace_back(Level{tensor.encoding.levels[index], loop});
      if (hasPositions(level.format))
        level.positions = kernel.pointer(tensor.positions(index));
      if (!hasCoordinates(level.format))
        continue;
      auto [array, first] = tensor.coordinates(index);
      level.coordinates = kernel.pointer(array) + first;
      level.count = Index(emit_, memref::DimOp::create(emit_, kernel.take(array), 0)) /
                    strideOf(level.format);
    }
  }
}

const Walker::Level *Walker::levelAt(unsigned pattern, unsigned loop) const {
  auto found =
      llvm::find_if(levels_[pattern], [&](const Level &level) { return level.loop == loop; });
  return found == levels_[pattern].end() ? nullptr : &*found;
}

Walker::Span Walker::childrenOf(const Level &level, const Cursor &parent) {
  if (level.format.format == RT_LEVEL_SINGLETON)
    return {parent.position, parent.end};
  if (level.format.format == RT_LEVEL_STRUCTURED)
    return {parent.position * level.format.kept, (parent.position + 1) * level.format.kept};
  Pointer bounds =
      level.positions + parent.position * (level.format.format == RT_LEVEL_COMPRESSED ? 1 : 2);
  return {loadIndex(emit_, bounds), loadIndex(emit_, bounds + 1)};
}

Index Walker::coordinateAt(const Level &level, const Index &position) {
  return loadIndex(emit_, level.coordinates + position * strideOf(level.format));
}

Index Walker::search(const Level &level, const Span &span, const Index &coordinate) {
  return partitionPoint(emit_, span.begin, span.end, [&](const Index &position) {
    return isLess(emit_, coordinateAt(level, position), coordinate);
  });
}

Index Walker::peek(const Reader &reader) {
  Variable coordinate(emit_, Index(kExhausted));
  when(emit_, isLess(emit_, reader.at->index(), reader.span.end),
       [&] { coordinate.set(coordinateAt(*reader.level, reader.at->index())); });
  return coordinate.index();
}

/// For a reader that stands at `coordinate`. It moves past it.
Cursor Walker::cursorAt(const Reader &reader, const Index &coordinate) {
  Index position = reader.at->index();
  auto advance = [&] { reader.at->set(reader.at->index() + 1); };
  advance();
  if (repeats(reader.level->format))
    whileLoop(emit_, [&] { return isEqual(emit_, peek(reader), coordinate); }, advance);
  return {position, reader.at->index()};
}

bool Walker::needs(Presence present, unsigned depth) const {
  return plan_.needsVisit(present, depth < plan_.settled);
}

void Walker::walk(unsigned from, unsigned to, const Site &site, Visit visit) {
  if (from == to)
    return visit(site);
  if (from >= plan_.settled && !needs(site.present, from))
    return;
  unsigned loop = plan_.order[from];
  auto next = [&](Site inner) {
    for (auto [pattern, cursor] : llvm::enumerate(inner.cursors)) {
      const Level *level = levelAt(pattern, loop);
      if (level && (inner.present >> pattern & 1) && !hasCoordinates(level->format)) {
        cursor.position = cursor.position * extents_[loop] + inner.coordinates[loop];
        cursor.end = cursor.position + 1;
      }
    }
    walk(from + 1, to, inner, visit);
  };

  bool isShared = from == 0 && share_;
  SmallVector<Reader, 2> readers;
  Presence others = site.present;
  for (unsigned pattern = 0; pattern < levels_.size(); ++pattern) {
    const Level *level = levelAt(pattern, loop);
    if (!level || !(site.present >> pattern & 1) || !hasCoordinates(level->format))
      continue;
    Reader reader{pattern, level, childrenOf(*level, site.cursors[pattern])};
    if (isShared)
      reader.span = {search(*level, reader.span, share_->begin),
                     search(*level, reader.span, share_->end)};
    reader.at.emplace(emit_, reader.span.begin);
    reader.isSearched =
        from > 0 && (level == levels_[pattern].data() || level[-1].loop != plan_.order[from - 1]);
    readers.push_back(reader);
    others &= ~(1U << pattern);
  }

  bool countsAll = readers.empty() || needs(others, from);
  Span range = isShared ? *share_ : Span{0, extents_[loop]};
  if (beforeSettling && from + 1 == plan_.settled) {
    Index steps = countsAll ? range.end - range.begin : 0;
    for (const Reader &reader : countsAll ? Readers() : Readers(readers))
      steps = steps + (reader.span.end - reader.span.begin);
    beforeSettling(steps);
  }
  if (countsAll) {
    auto step = [&](const Site &inner) { branch(from, readers, inner, next); };
    return countingLoop(from, range, site, readers.empty() ? Visit(next) : Visit(step));
  }
  if (readers.size() == 2 && from + 1 == plan_.order.size() && !plan_.reduces &&
      plan_.kind == OutputKind::Listed && widthOfBody(plan_.op, emit_.settings) > 1 &&
      llvm::none_of(readers, std::mem_fn(&Reader::isSearched))) {
    mergeBoth(from, readers, site, next);
    return mergingLoop(from, readers, site, next);
  }
  // A pattern without which nothing happens can lead, and the others follow.
  auto rank = [&](const Reader &reader) {
    return std::pair(needs(site.present & ~(1U << reader.pattern), from), reader.isSearched);
  };
  std::swap(readers.front(), *std::ranges::min_element(readers, {}, rank));
  if (rank(readers.front()).first)
    return mergingLoop(from, readers, site, next);
  drivenLoop(from, readers.front(), Readers(readers).drop_front(), site, next);
}

void Walker::countingLoop(unsigned depth, const Span &range, Site site, Visit next) {
  unsigned loop = plan_.order[depth];
  auto step = [&](const Index &coordinate, const Lanes &lanes) {
    site.coordinates[loop] = coordinate;
    if (plan_.laneLoop == loop)
      site.lanes = lanes;
    next(site);
  };
  Index begin = range.begin;
  int64_t width = plan_.laneLoop == loop ? plan_.width : 1;
  // Each strip of outputs walks the reduction anew, so the strips are wide.
  if (width > 1 && plan_.loops[loop].indexesOutput && depth + 1 < plan_.order.size()) {
    for (int64_t strip = width * kRegistersPerStrip; strip > width; strip /= 2) {
      Index end = begin + (range.end - begin) / strip * strip;
      emit_.loop(begin, end, strip, [&](const Index &first) { step(first, strip); });
      begin = end;
    }
  }
  emit_.vectorLoop(begin, range.end, width, {},
                   [&](const Index &first, const Lanes &lanes, const codegen::Values &) {
                     step(first, lanes);
                     return codegen::Values();
                   });
}

void Walker::drivenLoop(unsigned depth, Reader &driver, Readers others, Site site, Visit next) {
  unsigned loop = plan_.order[depth];
  const Level &level = *driver.level;
  auto follow = [&] {
    const Index &coordinate = site.coordinates[loop];
    for (const Reader &other : others) {
      if (other.isSearched)
        other.at->set(search(*other.level, {other.at->index(), other.span.end}, coordinate));
      else
        whileLoop(
            emit_, [&] { return isLess(emit_, peek(other), coordinate); },
            [&] { other.at->set(other.at->index() + 1); });
    }
    branch(depth, others, site, next);
  };
  if (repeats(level.format))
    return whileLoop(
        emit_, [&] { return isLess(emit_, driver.at->index(), driver.span.end); },
        [&] {
          site.coordinates[loop] = coordinateAt(level, driver.at->index());
          site.cursors[driver.pattern] = cursorAt(driver, site.coordinates[loop]);
          follow();
        });

  int64_t width = plan_.laneLoop == loop ? plan_.width : 1;
  emit_.loop(driver.span.begin, driver.span.end, width, [&](const Index &position) {
    site.cursors[driver.pattern] = {position, position + 1};
    if (width == 1 && lookAhead && &level == &levels_[driver.pattern].back())
      fetchAhead(driver, position, site);
    if (width == 1) {
      site.coordinates[loop] = coordinateAt(level, position);
      return follow();
    }
    int64_t stride = strideOf(level.format);
    site.lanes = {width, min(driver.span.end - position, width)};
    site.lanePattern = static_cast<int>(driver.pattern);
    site.laneCoordinates =
        codegen::load(emit_, level.coordinates + position * stride, site.lanes, stride);
    next(site);
  });
}

/// Asks for the rows that a later entry will pick: the processor cannot foresee them.
void Walker::fetchAhead(const Reader &driver, const Index &position, Site site) {
  const Level &level = *driver.level;
  auto hasGaps = [](const Level &any) { return any.format.format == RT_LEVEL_LOOSE_COMPRESSED; };
  if (llvm::any_of(levels_[driver.pattern], hasGaps))
    return;
  auto rowAhead = [&](int64_t entries) {
    return coordinateAt(level, min(position + entries, level.count - 1));
  };
  Index row = rowAhead(kEntriesAhead);
  site.coordinates[level.loop] = row;
  site.present = 0;
  for (auto [pattern, levels] : llvm::enumerate(levels_)) {
    if (levels.size() != 2 || levels[0].loop != level.loop || hasCoordinates(levels[0].format))
      continue;
    // Where a row starts must have arrived before the row can be asked for.
    if (levels[1].format.format == RT_LEVEL_COMPRESSED)
      prefetchLines(emit_, levels[1].positions + rowAhead(2 * kEntriesAhead), 1);
    Index first = childrenOf(levels[1], {row, row + 1}).begin;
    prefetchLines(emit_, levels[1].coordinates + first * strideOf(levels[1].format), 2);
    site.cursors[pattern].position = first;
    site.present |= 1U << pattern;
  }
  lookAhead(level.loop, site);
}

/// While both readers have entries, with no branch: which comes next cannot be predicted.
void Walker::mergeBoth(unsigned depth, Readers readers, Site site, Visit next) {
  auto hasMore = [&](const Reader &reader) {
    return isLess(emit_, reader.at->index(), reader.span.end);
  };
  whileLoop(
      emit_,
      [&]() -> Value {
        Value first = hasMore(readers[0]);
        return arith::AndIOp::create(emit_, first, hasMore(readers[1]));
      },
      [&] {
        SmallVector<Index, 2> heads;
        for (const Reader &reader : readers)
          heads.push_back(coordinateAt(*reader.level, reader.at->index()));
        site.coordinates[plan_.order[depth]] = min(heads[0], heads[1]);
        for (auto [index, reader] : llvm::enumerate(readers)) {
          Value isThere = compare(emit_, arith::CmpIPredicate::sle, heads[index], heads[1 - index]);
          Index position = reader.at->index();
          site.cursors[reader.pattern] = {position, position + 1, isThere};
          reader.at->set(position + asIndex(emit_, isThere));
        }
        next(site);
      });
}

void Walker::mergingLoop(unsigned depth, Readers readers, const Site &site, Visit next) {
  Variable least(emit_, Index(0));
  whileLoop(
      emit_,
      [&] {
        Index coordinate = peek(readers.front());
        for (const Reader &reader : readers.drop_front())
          coordinate = min(coordinate, peek(reader));
        least.set(coordinate);
        return isLess(emit_, coordinate, kExhausted);
      },
      [&] {
        Site inner = site;
        inner.coordinates[plan_.order[depth]] = least.index();
        branch(depth, readers, inner, next);
      });
}

void Walker::branch(unsigned depth, Readers readers, const Site &site, Visit next) {
  if (readers.empty()) {
    if (needs(site.present, depth))
      next(site);
    return;
  }
  const Reader &reader = readers.front();
  const Index &coordinate = site.coordinates[plan_.order[depth]];
  when(
      emit_, isEqual(emit_, peek(reader), coordinate),
      [&] {
        Site inner = site;
        inner.cursors[reader.pattern] = cursorAt(reader, coordinate);
        branch(depth, readers.drop_front(), inner, next);
      },
      [&] {
        Site inner = site;
        inner.present &= ~(1U << reader.pattern);
        branch(depth, readers.drop_front(), inner, next);
      });
}

} // namespace rt::sparse
