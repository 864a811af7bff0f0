// Reductions whose lanes lie across the outputs: column sums, pooling, depthwise convolutions.

#include "compiler/cpu/reduction_parts.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

constexpr int64_t kUnrolledWindow = 9;
constexpr double kLargestWindow = 128;
/// The processor overlaps shorter chains than this with the next output's.
constexpr double kLongChain = 48;
/// How many rows of an input the hardware prefetches at once without loss.
constexpr int64_t kStreams = 8;

class ColumnReducer : Reduction {
public:
  explicit ColumnReducer(const Reduction &reduction) : Reduction(reduction) {}

  void run() {
    if (outputs.empty())
      reduceInOrder(nest, std::nullopt, 1);
    else if (neighboursShareInputs())
      emitWindows();
    else if (width > 1 && nest.volume(steps).estimate() > 8 * kStreams)
      emit.ifLess(
          nest.extents[outputs.back()], 2 * kChains * width, [&] { emitColumns(); },
          [&] { emitStreaming(); });
    else
      emitColumns();
  }

private:
  bool loadsAreCheap() const { return nest.distance(input, outputs.back()) <= 2; }

  /// Whether outputs on neighbouring lines read the same elements, as overlapping windows do.
  bool neighboursShareInputs() const {
    if (outputs.size() < 2 || width == 1 || !shortBody || !loadsAreCheap() || steps.empty() ||
        (nest.volume(steps).known() && nest.volume(steps).estimate() > kLargestWindow))
      return false;
    unsigned line = outputs[outputs.size() - 2];
    return nest.extents[line].estimate() >= kChains && llvm::any_of(steps, [&](unsigned step) {
             const Index &stride = nest.stride(input, step);
             return nest.stride(input, line).sameAs(stride) ||
                    (nest.stride(input, line).sameAs(stride * 2) &&
                     nest.extents[step].estimate() > 2);
           });
  }

  Values runSteps(const LoopNest &box, std::optional<unsigned> along, const Lanes &lanes,
                  const Values &accumulators) {
    return forEachPoint(
        emit, box, steps, accumulators,
        [&](const LoopNest &at, const Values &current) {
          return formula.step({at, along, lanes}, current);
        },
        shortBody && lanes.count.known() && (!along || loadsAreCheap()) ? kUnrolledWindow : 1);
  }

  void reduceInOrder(const LoopNest &box, std::optional<unsigned> along, const Lanes &lanes) {
    Point point(box, along, lanes);
    finish(point, runSteps(box, along, lanes, start(point)));
  }

  /// One register of outputs would wait for each step's result, so the steps take turns in chains.
  void reduceInChains(const Point &point) {
    unsigned inner = steps.back();
    size_t results = formula.combiners().size();
    auto step = [&](Values &all, int64_t chain, const LoopNest &at) {
      MutableArrayRef<Value> own = MutableArrayRef(all).slice(chain * results, results);
      llvm::copy(formula.step({at, point.loop, point.lanes}, Values(ArrayRef<Value>(own))),
                 own.begin());
    };
    Values chains;
    for (int64_t chain = 0; chain < kChains; ++chain)
      llvm::append_range(chains, formula.identities(point.lanes.width));
    chains = forEachPoint(
        emit, point.nest, ArrayRef(steps).drop_back(), chains,
        [&](const LoopNest &run, const Values &carried) {
          Index whole = run.extents[inner] / kChains * kChains;
          Values most = emit.loop(0, whole, kChains, carried, [&](const Index &i, Values all) {
            for (int64_t chain = 0; chain < kChains; ++chain)
              step(all, chain, run.at(inner, i + chain));
            return all;
          });
          return emit.loop(whole, run.extents[inner], 1, most, [&](const Index &i, Values all) {
            step(all, 0, run.at(inner, i));
            return all;
          });
        });
    Values total(chains.begin(), chains.begin() + results);
    for (int64_t chain = 1; chain < kChains; ++chain)
      total = formula.merge(total, ArrayRef(chains).slice(chain * results, results));
    mergeAndFinish(point, total);
  }

  /// A value of several registers gives a short body independent chains.
  void forEachWideVector(const LoopNest &row, function_ref<void(const Point &)> body) {
    unsigned along = outputs.back();
    const Index &extent = row.extents[along];
    int64_t wide = width * kChains;
    Index wideEnd = width > 1 && shortBody && loadsAreCheap() ? extent / wide * wide : 0;
    emit.loop(0, wideEnd, wide, [&](const Index &i) { body({row.at(along, i), along, wide}); });
    emit.vectorLoop(wideEnd, extent, width, {},
                    [&](const Index &i, const Lanes &lanes, const Values &none) {
                      body({row.at(along, i), along, lanes});
                      return none;
                    });
  }

  void emitColumns() {
    bool mayChain = shortBody && loadsAreCheap() && !formula.combiners().empty() &&
                    !steps.empty() && nest.extents[steps.back()].estimate() >= kLongChain;
    forEachPart(outputsPerTask(), width * kChains, [&](const LoopNest &part) {
      forEachPoint(emit, part, ArrayRef(outputs).drop_back(), [&](const LoopNest &row) {
        forEachWideVector(row, [&](const Point &at) {
          if (mayChain && at.lanes.width <= width)
            reduceInChains(at);
          else
            reduceInOrder(at.nest, at.loop, at.lanes);
        });
      });
    });
  }

  /// Reduces `count` neighbouring lines side by side, so that each shared element is loaded once.
  void reduceLines(const LoopNest &box, int64_t count, const Lanes &lanes) {
    unsigned line = outputs[outputs.size() - 2];
    auto pointOf = [&](const LoopNest &at, int64_t i) {
      return Point(at.at(line, i), outputs.back(), lanes);
    };
    size_t results = formula.accumulatorTypes().size();
    auto own = [&](const Values &all, int64_t i) {
      return Values(ArrayRef(all).slice(i * results, results));
    };
    Values all;
    for (int64_t i = 0; i < count; ++i)
      llvm::append_range(all, start(pointOf(box, i)));
    all = forEachPoint(
        emit, box, steps, all,
        [&](const LoopNest &at, const Values &current) {
          Values next;
          for (int64_t i = 0; i < count; ++i)
            llvm::append_range(next, formula.step(pointOf(at, i), own(current, i)));
          return next;
        },
        count > 1 ? kUnrolledWindow : 1);
    for (int64_t i = 0; i < count; ++i)
      finish(pointOf(box, i), own(all, i));
  }

  void emitWindows() {
    unsigned line = outputs[outputs.size() - 2];
    unsigned along = outputs.back();
    Index planeSize = nest.extents[along] * min(nest.extents[line], 16 * kChains);
    forEachPart(max(outputsPerTask(), planeSize), width, [&](const LoopNest &part) {
      forEachPoint(emit, part, ArrayRef(outputs).drop_back(2), [&](const LoopNest &plane) {
        auto emitFrom = [&](const Index &first, int64_t count) {
          LoopNest at = plane.at(line, first);
          emit.vectorLoop(0, at.extents[along], width, {},
                          [&](const Index &i, const Lanes &lanes, const Values &none) {
                            reduceLines(at.at(along, i), count, lanes);
                            return none;
                          });
        };
        Index whole = plane.extents[line] / kChains * kChains;
        emit.loop(0, whole, kChains, [&](const Index &i) { emitFrom(i, kChains); });
        emit.loop(whole, plane.extents[line], 1, [&](const Index &i) { emitFrom(i, 1); });
      });
    });
  }

  /// Keeps a row of accumulators in the cache, and reads the input in the order that it lies in.
  void emitStreaming() {
    constexpr int64_t kShortestRow = 256, kLongestRow = 2048;
    Index share = nest.extents[outputs.back()] / emit.threadCount();
    Index count = max(outputsPerTask(), min(max(share, kShortestRow), kLongestRow));
    forEachPart(count, width * kChains, [&](const LoopNest &part) {
      withAccumulatorRows(part, {}, [&](const LoopNest &box, ArrayRef<unsigned> rows) {
        forEachPoint(emit, box, ArrayRef(outputs).drop_back(),
                     [&](const LoopNest &row) { streamRow(row, rows); });
      });
    });
  }

  void withAccumulatorRows(LoopNest box, SmallVector<unsigned> rows,
                           function_ref<void(const LoopNest &, ArrayRef<unsigned>)> body) {
    SmallVector<Type> types = formula.accumulatorTypes();
    if (rows.size() == types.size())
      return body(box, rows);
    emit.withScratch(types[rows.size()], box.extents[outputs.back()], [&](const Pointer &row) {
      rows.push_back(box.addAccess(row));
      box.accesses.back().strides[outputs.back()] = 1;
      withAccumulatorRows(box, rows, body);
    });
  }

  void streamRow(const LoopNest &row, ArrayRef<unsigned> accumulators) {
    auto read = [&](Point point) {
      return llvm::map_to_vector<4>(accumulators, [&](unsigned a) { return point.read(emit, a); });
    };
    auto write = [&](const Point &point, const Values &values) {
      for (auto [access, value] : llvm::zip_equal(accumulators, values))
        point.write(emit, access, value);
    };
    unsigned along = outputs.back();
    forEachVector(emit, row, along, width, [&](const Point &at) { write(at, start(at)); });
    forEachPoint(emit, row, ArrayRef(steps).drop_back(), [&](const LoopNest &plane) {
      forEachBlock(emit, plane, steps.back(), kStreams, [&](const LoopNest &block) {
        forEachWideVector(block, [&](const Point &at) {
          write(at, runSteps(at.nest, at.loop, at.lanes, read(at)));
        });
      });
    });
    forEachVector(emit, row, along, width, [&](const Point &at) { finish(at, read(at)); });
  }
};

} // namespace

void reduceAcrossOutputs(const Reduction &reduction) { ColumnReducer(reduction).run(); }

} // namespace rt::codegen::cpu
