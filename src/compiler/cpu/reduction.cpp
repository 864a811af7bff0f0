#include "compiler/cpu/reduction.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/tasks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

/// Independent accumulators that hide the latency of a short body.
constexpr int64_t kChains = 4;
constexpr double kShortBodyCycles = 6;
constexpr int64_t kUnrolledWindow = 9;
constexpr double kLargestWindow = 128;
/// How many rows of an input the hardware prefetches at once without loss.
constexpr int64_t kStreams = 8;
/// A long sum is cut into at most this many parts, whatever the thread count, so its bits are
/// fixed.
constexpr int64_t kMaxPartials = 64;

class ReductionEmitter {
public:
  ReductionEmitter(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading)
      : emit_(emit), formula_(formula), nest_(std::move(nest)), threading_(threading),
        input_(formula.largestInput(nest_)), width_(formula.width()),
        shortBody_(formula.cyclesPerStep() <= kShortBodyCycles) {
    std::tie(outputs_, steps_) = formula.arrangeReduction(nest_);
  }

  void emit() {
    if (prefersLanesAlongSteps())
      outputs_.empty() ? emitOneOutput() : emitRows();
    else if (outputs_.empty())
      reduceInOrder(nest_, std::nullopt, 1);
    else if (neighboursShareInputs())
      emitWindows();
    else if (prefersStreaming())
      emitStreaming();
    else
      emitColumns();
  }

private:
  using NestFn = function_ref<void(const LoopNest &)>;

  bool prefersLanesAlongSteps() const {
    if (formula_.combiners().empty() || steps_.empty() || width_ == 1)
      return false;
    if (outputs_.empty())
      return true;
    double acrossOutputs = nest_.distance(input_, outputs_.back());
    return acrossOutputs > 2 && nest_.distance(input_, steps_.back()) < acrossOutputs &&
           nest_.extents[steps_.back()].estimate() * 2 > static_cast<double>(width_);
  }

  bool prefersStreaming() const {
    return width_ > 1 && nest_.volume(steps_).estimate() > 8 * kStreams &&
           nest_.extents[outputs_.back()].estimate() >= static_cast<double>(2 * kChains * width_);
  }

  bool loadsAreCheap() const { return nest_.distance(input_, outputs_.back()) <= 2; }

  /// Whether outputs on neighbouring lines read the same elements, as overlapping windows do.
  bool neighboursShareInputs() const {
    if (outputs_.size() < 2 || width_ == 1 || !shortBody_ || !loadsAreCheap() || steps_.empty() ||
        (nest_.volume(steps_).known() && nest_.volume(steps_).estimate() > kLargestWindow))
      return false;
    unsigned line = outputs_[outputs_.size() - 2];
    return nest_.extents[line].estimate() >= kChains && llvm::any_of(steps_, [&](unsigned step) {
             const Index &stride = nest_.stride(input_, step);
             return nest_.stride(input_, line).sameAs(stride) ||
                    (nest_.stride(input_, line).sameAs(stride * 2) &&
                     nest_.extents[step].estimate() > 2);
           });
  }

  Index outputsPerTask() const {
    return pointsPerTask(nest_.volume(steps_) + 1,
                         formula_.cyclesPerStep() / static_cast<double>(width_));
  }

  void forEachPart(const Index &outputs, int64_t granule, NestFn body) {
    if (threading_ == Threading::Serial)
      return body(nest_);
    forEachTask(emit_, nest_, outputs_, outputs, granule, body);
  }

  // ---- Lanes across outputs: each output is reduced in order, by any body. ----

  Values runSteps(const LoopNest &nest, std::optional<unsigned> along, const Lanes &lanes,
                  const Values &accumulators) {
    return forEachPoint(
        emit_, nest, steps_, accumulators,
        [&](const LoopNest &at, const Values &current) {
          return formula_.step({at, along, lanes}, current);
        },
        shortBody_ && lanes.count.known() && (!along || loadsAreCheap()) ? kUnrolledWindow : 1);
  }

  void reduceInOrder(const LoopNest &nest, std::optional<unsigned> along, const Lanes &lanes) {
    Point point(nest, along, lanes);
    formula_.finish(point, runSteps(nest, along, lanes, formula_.start(point)));
  }

  /// A value of several registers gives a short body independent chains.
  void forEachWideVector(const LoopNest &row, function_ref<void(const Point &)> body) {
    unsigned along = outputs_.back();
    const Index &extent = row.extents[along];
    int64_t wide = width_ * kChains;
    Index wideEnd = width_ > 1 && shortBody_ && loadsAreCheap() ? extent / wide * wide : 0;
    emit_.loop(0, wideEnd, wide, [&](const Index &i) { body({row.at(along, i), along, wide}); });
    emit_.vectorLoop(wideEnd, extent, width_, {},
                     [&](const Index &i, const Lanes &lanes, const Values &none) {
                       body({row.at(along, i), along, lanes});
                       return none;
                     });
  }

  void emitColumns() {
    forEachPart(outputsPerTask(), width_ * kChains, [&](const LoopNest &part) {
      forEachPoint(emit_, part, ArrayRef(outputs_).drop_back(), [&](const LoopNest &row) {
        forEachWideVector(row, [&](const Point &at) { reduceInOrder(at.nest, at.loop, at.lanes); });
      });
    });
  }

  /// Reduces `count` neighbouring lines side by side, so that each shared element is loaded once.
  void reduceLines(const LoopNest &nest, int64_t count, const Lanes &lanes) {
    unsigned line = outputs_[outputs_.size() - 2];
    auto pointOf = [&](const LoopNest &at, int64_t i) {
      return Point(at.at(line, i), outputs_.back(), lanes);
    };
    size_t results = formula_.accumulatorTypes().size();
    auto own = [&](const Values &all, int64_t i) {
      return Values(ArrayRef(all).slice(i * results, results));
    };
    Values all;
    for (int64_t i = 0; i < count; ++i)
      llvm::append_range(all, formula_.start(pointOf(nest, i)));
    all = forEachPoint(
        emit_, nest, steps_, all,
        [&](const LoopNest &at, const Values &current) {
          Values next;
          for (int64_t i = 0; i < count; ++i)
            llvm::append_range(next, formula_.step(pointOf(at, i), own(current, i)));
          return next;
        },
        count > 1 ? kUnrolledWindow : 1);
    for (int64_t i = 0; i < count; ++i)
      formula_.finish(pointOf(nest, i), own(all, i));
  }

  void emitWindows() {
    unsigned line = outputs_[outputs_.size() - 2];
    unsigned along = outputs_.back();
    Index planeSize = nest_.extents[along] * min(nest_.extents[line], 16 * kChains);
    forEachPart(max(outputsPerTask(), planeSize), width_, [&](const LoopNest &part) {
      forEachPoint(emit_, part, ArrayRef(outputs_).drop_back(2), [&](const LoopNest &plane) {
        auto emitFrom = [&](const Index &first, int64_t count) {
          LoopNest at = plane.at(line, first);
          emit_.vectorLoop(0, at.extents[along], width_, {},
                           [&](const Index &i, const Lanes &lanes, const Values &none) {
                             reduceLines(at.at(along, i), count, lanes);
                             return none;
                           });
        };
        Index whole = plane.extents[line] / kChains * kChains;
        emit_.loop(0, whole, kChains, [&](const Index &i) { emitFrom(i, kChains); });
        emit_.loop(whole, plane.extents[line], 1, [&](const Index &i) { emitFrom(i, 1); });
      });
    });
  }

  /// Keeps a row of accumulators in the cache, and reads the input in the order that it lies in.
  void emitStreaming() {
    constexpr int64_t kShortestRow = 256, kLongestRow = 2048;
    Index share = nest_.extents[outputs_.back()] / emit_.threadCount();
    Index outputs = max(outputsPerTask(), min(max(share, kShortestRow), kLongestRow));
    forEachPart(outputs, width_ * kChains, [&](const LoopNest &part) {
      withAccumulatorRows(part, {}, [&](const LoopNest &nest, ArrayRef<unsigned> rows) {
        forEachPoint(emit_, nest, ArrayRef(outputs_).drop_back(),
                     [&](const LoopNest &row) { streamRow(row, rows); });
      });
    });
  }

  void withAccumulatorRows(LoopNest nest, SmallVector<unsigned> rows,
                           function_ref<void(const LoopNest &, ArrayRef<unsigned>)> body) {
    SmallVector<Type> types = formula_.accumulatorTypes();
    if (rows.size() == types.size())
      return body(nest, rows);
    emit_.withScratch(types[rows.size()], nest.extents[outputs_.back()], [&](const Pointer &row) {
      rows.push_back(nest.addAccess(row));
      nest.accesses.back().strides[outputs_.back()] = 1;
      withAccumulatorRows(nest, rows, body);
    });
  }

  void streamRow(const LoopNest &row, ArrayRef<unsigned> accumulators) {
    auto read = [&](Point point) {
      return llvm::map_to_vector<4>(accumulators, [&](unsigned a) { return point.read(emit_, a); });
    };
    auto write = [&](const Point &point, const Values &values) {
      for (auto [access, value] : llvm::zip_equal(accumulators, values))
        point.write(emit_, access, value);
    };
    unsigned along = outputs_.back();
    forEachVector(emit_, row, along, width_,
                  [&](const Point &at) { write(at, formula_.start(at)); });
    forEachPoint(emit_, row, ArrayRef(steps_).drop_back(), [&](const LoopNest &plane) {
      forEachBlock(emit_, plane, steps_.back(), kStreams, [&](const LoopNest &block) {
        forEachWideVector(block, [&](const Point &at) {
          write(at, runSteps(at.nest, at.loop, at.lanes, read(at)));
        });
      });
    });
    forEachVector(emit_, row, along, width_,
                  [&](const Point &at) { formula_.finish(at, read(at)); });
  }

  // ---- Lanes along the steps: each lane has a partial result, and they are merged at the end.
  // ----

  /// Steps one of the chains that lie side by side in `all`.
  void stepChain(Values &all, int64_t chain, const Point &point) {
    size_t results = formula_.combiners().size();
    MutableArrayRef<Value> current = MutableArrayRef(all).slice(chain * results, results);
    Values next = formula_.step(point, Values(ArrayRef<Value>(current)));
    for (auto [accumulator, value] : llvm::zip_equal(current, next))
      accumulator = point.lanes.full() ? value
                                       : arith::SelectOp::create(emit_, maskOf(emit_, point.lanes),
                                                                 value, accumulator);
  }

  /// Steps through one run of the innermost loop, for `rows` outputs with `chains` chains each.
  Values stepRun(const LoopNest &run, int64_t rows, int64_t chains, const Values &carried) {
    unsigned along = steps_.back();
    auto stepRows = [&](Values &all, int64_t chain, const Index &i, const Lanes &lanes) {
      LoopNest at = run.at(along, i);
      for (int64_t row = 0; row < rows; ++row)
        stepChain(all, row * chains + chain,
                  {rows == 1 ? at : at.at(outputs_.back(), row), along, lanes});
    };
    int64_t wide = width_ * chains;
    Index wideEnd = chains == 1 ? 0 : run.extents[along] / wide * wide;
    Values values = emit_.loop(0, wideEnd, wide, carried, [&](const Index &i, Values all) {
      for (int64_t chain = 0; chain < chains; ++chain)
        stepRows(all, chain, i + chain * width_, width_);
      return all;
    });
    return emit_.vectorLoop(wideEnd, run.extents[along], width_, values,
                            [&](const Index &i, const Lanes &lanes, Values all) {
                              stepRows(all, 0, i, lanes);
                              return all;
                            });
  }

  /// The scalar totals of `rows` neighbouring outputs.
  SmallVector<Values> reduceRows(const LoopNest &nest, int64_t rows) {
    double vectors = nest.extents[steps_.back()].estimate() / static_cast<double>(width_);
    int64_t chains = vectors < 4 ? 1 : vectors < 16 || rows > 1 || !shortBody_ ? 2 : kChains;
    Values all;
    for (int64_t chain = 0; chain < rows * chains; ++chain)
      llvm::append_range(all, formula_.identities(width_));
    all = forEachPoint(emit_, nest, ArrayRef(steps_).drop_back(), all,
                       [&](const LoopNest &run, const Values &current) {
                         return stepRun(run, rows, chains, current);
                       });

    size_t results = formula_.combiners().size();
    SmallVector<Values> totals;
    for (int64_t row = 0; row < rows; ++row) {
      ArrayRef<Value> own = ArrayRef(all).drop_front(row * chains * results);
      Values total(own.take_front(results));
      for (int64_t chain = 1; chain < chains; ++chain)
        total = formula_.merge(total, own.slice(chain * results, results));
      for (auto [combiner, value] : llvm::zip_equal(formula_.combiners(), total))
        value = combiner.mergeLanes(emit_, value);
      totals.push_back(total);
    }
    return totals;
  }

  void emitRows() {
    unsigned across = outputs_.back();
    // Rows that share an input, like the vector of a matrix-vector product, load it once.
    bool share =
        shortBody_ && llvm::any_of(formula_.inputs(), [&](unsigned input) {
          return nest_.stride(input, across).is(0) && !nest_.stride(input, steps_.back()).is(0);
        });
    int64_t together = share ? kChains : 1;
    forEachPart(outputsPerTask(), together, [&](const LoopNest &part) {
      forEachPoint(emit_, part, ArrayRef(outputs_).drop_back(), [&](const LoopNest &line) {
        auto emitFrom = [&](const Index &first, int64_t rows) {
          LoopNest at = line.at(across, first);
          for (auto [row, totals] : llvm::enumerate(reduceRows(at, rows)))
            formula_.mergeAndFinish(at.at(across, static_cast<int64_t>(row)), totals);
        };
        const Index &count = line.extents[across];
        Index whole = count / together * together;
        emit_.loop(0, whole, together, [&](const Index &i) { emitFrom(i, together); });
        emit_.loop(whole, count, 1, [&](const Index &i) { emitFrom(i, 1); });
      });
    });
  }

  /// Threads share the steps of a single output.
  void emitOneOutput() {
    unsigned outer = steps_.front();
    const Index &extent = nest_.extents[outer];
    Index side = pointsPerTask(nest_.volume(ArrayRef(steps_).drop_front()),
                               formula_.cyclesPerStep() / static_cast<double>(width_));
    side = roundUp(max(side, ceilDiv(extent, kMaxPartials)), steps_.size() == 1 ? width_ : 1);
    Index parts = ceilDiv(extent, side);
    if (threading_ == Threading::Serial || parts.is(1) || formula_.combiners().size() > 1)
      return formula_.mergeAndFinish(nest_, reduceRows(nest_, 1).front());

    emit_.withScratch(
        formula_.accumulatorTypes().front(), kMaxPartials, [&](const Pointer &partials) {
          emit_.parallelLoop(parts, [&](const Index &part) {
            LoopNest own = nest_.slice(outer, part * side, min(side, extent - part * side));
            store(emit_, reduceRows(own, 1).front().front(), partials + part);
          });
          Values total = emit_.loop(0, parts, 1, formula_.identities(1),
                                    [&](const Index &part, const Values &sum) {
                                      return formula_.merge(sum, load(emit_, partials + part));
                                    });
          formula_.mergeAndFinish(nest_, total);
        });
  }

  Emitter &emit_;
  const Formula &formula_;
  LoopNest nest_;
  Threading threading_;
  unsigned input_;
  int64_t width_;
  bool shortBody_;
  Loops outputs_;
  Loops steps_;
};

} // namespace

void emitReduction(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading) {
  ReductionEmitter(emit, formula, std::move(nest), threading).emit();
}

} // namespace rt::codegen::cpu
