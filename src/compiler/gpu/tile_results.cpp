#include "compiler/gpu/tile_results.h"

#include "compiler/codegen/memory_ops.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

constexpr int64_t kLeastResultBytes = int64_t{20} << 10;
constexpr int64_t kMostResultPadding = 8;
/// The cost of fused ops that are short enough to be emitted several times.
constexpr double kShortEpilogueCycles = 16;

/// What the bit with this step counts for, once the bits that are not `kept` are taken out.
int64_t compressed(int64_t step, ArrayRef<int64_t> kept) {
  const auto *found = llvm::find(kept, step);
  return found == kept.end() ? 0 : int64_t{1} << (found - kept.begin());
}

Steps expanded(Steps steps, ArrayRef<int64_t> kept) {
  for (int64_t &step : steps)
    step = step == 0 ? 0 : kept[llvm::Log2_64(step)];
  return steps;
}

} // namespace

ResultSink ResultSink::finishing(const Formula &formula, LoopNest nest, Loops rows, Loops columns) {
  const bool isShort = formula.cannotFail() && formula.cyclesPerOutput() < kShortEpilogueCycles;
  auto prepare = [&formula, isShort, nest = std::move(nest), rows = std::move(rows),
                  columns = std::move(columns)](const Index &row, const Index &column) {
    LoopNest at = nest.at(columns, column).at(rows, row);
    Values start = isShort ? formula.start(at) : Values();
    return [&formula, at, start](Value sum) {
      formula.finish(at, formula.merge(start.empty() ? formula.start(at) : start, sum));
    };
  };
  return {prepare, isShort ? 4 : 1};
}

ResultSink ResultSink::unlessSplit(Emitter &emit, const Index &parts, const Pointer &matrix,
                                   const Index &rowStride) const {
  auto either = [&emit, parts, matrix, rowStride, whole = prepare](const Index &row,
                                                                   const Index &column) {
    auto finish = parts.known() > 1 ? nullptr : whole(row, column);
    return [=, &emit](Value sum) {
      emit.ifLess(
          1, parts, [&] { store(emit, sum, matrix + (row * rowStride + column)); },
          [&] { finish(sum); });
    };
  };
  return {either, atOnce};
}

TileResults::TileResults(const TileLayout &tile, Type sum, int64_t freeBytes)
    : shape_(tile.shape), sums_(tile.sums), type_(sum) {
  for (int64_t step = 1; step < shape_.rows; step *= 2)
    rowSteps_.push_back(step);
  for (int64_t step = 1; step < shape_.columns; step *= 2)
    columnSteps_.push_back(step);
  auto candidates = llvm::to_vector(llvm::seq(sums_.placeBits.size()));
  llvm::sort(candidates, [&](size_t a, size_t b) {
    const Step &first = sums_.placeBits[a], &second = sums_.placeBits[b];
    return std::pair(first.row, first.column) < std::pair(second.row, second.column);
  });
  for (;;) {
    stride_ = (int64_t{1} << columnSteps_.size()) + kMostResultPadding;
    if (bytes() <= std::max(freeBytes, kLeastResultBytes) || candidates.empty())
      break;
    passBits_.push_back(candidates.pop_back_val());
    llvm::erase(rowSteps_, sums_.placeBits[passBits_.back()].row);
    llvm::erase(columnSteps_, sums_.placeBits[passBits_.back()].column);
  }

  std::pair<int64_t, int64_t> best{INT64_MAX, 0};
  for (int64_t padding = 0; padding <= kMostResultPadding; ++padding) {
    stride_ = (int64_t{1} << columnSteps_.size()) + padding;
    const auto offsets =
        llvm::map_to_vector(sums_.laneBits, [&](const Step &step) { return offsetOf(step); });
    best = std::min(best, {bankTurns(offsets, bytesOf(type_), 1), stride_});
  }
  stride_ = best.second;
}

int64_t TileResults::bytes() const { return (stride_ << rowSteps_.size()) * bytesOf(type_); }

/// Of a step that is one bit.
int64_t TileResults::offsetOf(const Step &step) const {
  return compressed(step.row, rowSteps_) * stride_ + compressed(step.column, columnSteps_);
}

void TileResults::emit(Emitter &emit, Workgroup &workgroup, const Pointer &memory,
                       ArrayRef<Value> sums, const TileBounds &bounds,
                       const ResultSink &sink) const {
  const auto offsetsOf = [&](ArrayRef<Step> steps) {
    return llvm::map_to_vector(steps, [&](const Step &step) { return offsetOf(step); });
  };
  const Pointer room = workgroup.partOf(memory, 0, bytes(), type_);
  const Pointer own = room + spread(workgroup.thread(), offsetsOf(sums_.laneBits));
  Steps passOfPlace(sums_.placeBits.size(), 0);
  SmallVector<Step> passSteps;
  for (size_t bit : passBits_) {
    passOfPlace[bit] = int64_t{1} << passSteps.size();
    passSteps.push_back(sums_.placeBits[bit]);
  }
  const auto storePass = [&](int64_t pass) {
    for (int64_t place = 0; place < placeCount(sums_); ++place)
      if (spread(place, passOfPlace).is(pass))
        store(emit, sums[place], own + spread(place, offsetsOf(sums_.placeBits)));
  };

  const int64_t passes = int64_t{1} << passBits_.size();
  emit.loop(0, passes, 1, [&](const Index &pass) {
    workgroup.barrier();
    // Registers have no addresses, so each pass has stores of its own.
    for (int64_t each = 0; each < passes; ++each)
      emit.ifLess(max(pass - each, each - pass), 1, [&] { storePass(each); });
    workgroup.barrier();
    TileBounds part = bounds;
    part.firstRow = part.firstRow + spread(pass, stepsAlong(&Step::row, passSteps));
    part.firstColumn = part.firstColumn + spread(pass, stepsAlong(&Step::column, passSteps));
    drain(emit, workgroup, room, part, sink);
  });
}

void TileResults::drain(Emitter &emit, const Workgroup &workgroup, const Pointer &room,
                        const TileBounds &bounds, const ResultSink &sink) const {
  const Layout readers = dealOut(int64_t{1} << rowSteps_.size(), int64_t{1} << columnSteps_.size(),
                                 1, workgroup.threads());
  const auto along = [&](int64_t Step::*axis, const Index &turn, ArrayRef<int64_t> kept) {
    const auto steps = [&](ArrayRef<Step> bits) {
      return kept.empty() ? stepsAlong(axis, bits) : expanded(stepsAlong(axis, bits), kept);
    };
    Index own = spread(workgroup.thread(), steps(readers.laneBits));
    return own + spread(turn, steps(readers.placeBits));
  };
  const auto isWhole = [](const Index &count, int64_t side) {
    return count.known() && *count.known() % side == 0;
  };
  const bool rowsAreWhole = isWhole(bounds.rows, shape_.rows);
  const bool columnsAreWhole = isWhole(bounds.columns, shape_.columns);

  const int64_t atOnce = std::min(sink.atOnce, placeCount(readers));
  emit.loop(0, placeCount(readers) / atOnce, 1, [&](const Index &group) {
    struct Result {
      Index excess;
      Value sum;
      std::function<void(Value)> complete;
    };
    SmallVector<Result> results;
    for (int64_t i = 0; i < atOnce; ++i) {
      Index turn = group * atOnce + i;
      Index row = bounds.firstRow + along(&Step::row, turn, rowSteps_);
      Index column = bounds.firstColumn + along(&Step::column, turn, columnSteps_);
      Index excess = rowsAreWhole ? Index(-1) : row - bounds.rows;
      if (!columnsAreWhole)
        excess = max(excess, column - bounds.columns);
      Pointer line = room + along(&Step::row, turn, {}) * stride_;
      Value sum = load(emit, line + along(&Step::column, turn, {}));
      row = rowsAreWhole ? row : min(row, bounds.rows - 1);
      column = columnsAreWhole ? column : min(column, bounds.columns - 1);
      results.push_back({excess, sum, sink.prepare(row, column)});
    }
    for (const Result &result : results)
      emit.ifLess(result.excess, 0, [&] { result.complete(result.sum); });
  });
}

} // namespace rt::codegen::grid
