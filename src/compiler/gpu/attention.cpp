// A workgroup takes a tile of queries past all keys, a slab at a time. The scores of one slab are
// all that ever exist, and only in registers. If the tiles are too few to fill the GPU, the keys
// are split too, and a second launch merges the parts in order.

#include "compiler/codegen/memory_ops.h"
#include "compiler/gpu/attention_loops.h"
#include "compiler/gpu/kernels.h"
#include "compiler/gpu/online_softmax.h"
#include "compiler/gpu/tile_results.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

using graph::OnlineAttention;
using Part = OnlineAttention::Part;

constexpr int64_t kLeastKeySlabsInPart = 4;

class AttentionEmitter {
public:
  AttentionEmitter(const KernelBody &body, const OnlineAttention &found)
      : emit_(body.emit), parts_(body.parts), loops_(body, found),
        machine_(body.kernel.parts.front().root()),
        sumType_(parts_[Part::Outputs].accumulatorTypes().front()),
        queryCount_(loops_.scores.volume(loops_.queriesIn(Part::Scores))),
        keyCount_(loops_.scores.extents[found.keyLoopOfScores]),
        depth_(loops_.scores.volume(loops_.depth)),
        columnCount_(loops_.outputs.volume(loops_.columns)), tiles_(planAttentionTiles(request())) {
  }

  void emit() {
    const TileShape &shape = tiles_.outputs.shape;
    Index across = ceilDiv(columnCount_, shape.columns);
    Index tiles = across * ceilDiv(queryCount_, shape.rows);
    emit_.ifLess(0, columnCount_, [&] {
      Index parts = max(min(machine_.limits().cores / (loops_.batchCount() * tiles),
                            keyCount_ / (tiles_.keys.outer * kLeastKeySlabsInPart)),
                        1);
      if (parts.is(1))
        return launchTiles(tiles, across, parts, {});
      Index size = parts * loops_.batchCount() * queryCount_ * (columnCount_ + 2);
      emit_.withScratch(sumType_, emit_.selectLess(1, parts, size, 1), [&](const Pointer &room) {
        launchTiles(tiles, across, parts, room);
        emit_.ifLess(1, parts, [&] { launchMerge(parts, room); });
      });
    });
  }

private:
  /// One operand, and its place in workgroup memory.
  struct Input {
    void copy(const SlabCopier::Corner &corner) const {
      copier.commit(copier.fetch(corner), corner, slab.room);
    }

    SlabCopier copier;
    SlabInUse slab;
  };
  struct Inputs {
    Input queries, keys, values;
  };

  /// What one workgroup does.
  struct Task {
    Index batch;
    TileBounds bounds;
    Index firstKey, endKey;
    /// Of its batch and its part of the keys, if there are several parts.
    Pointer partials;
  };

  /// A query's peak, its total and its outputs, as one part of the keys leaves them.
  Pointer partialsOf(const Pointer &first, const Index &query) const {
    return first + query * (columnCount_ + 2);
  }

  void launchTiles(const Index &tiles, const Index &across, const Index &parts,
                   const Pointer &room) {
    const TileShape &shape = tiles_.outputs.shape;
    const TileResults results(tiles_.outputs, sumType_, tiles_.slabBytes());
    Index batches = loops_.batchCount();
    Index length = parts.is(1) ? keyCount_ : roundUp(ceilDiv(keyCount_, parts), tiles_.keys.outer);
    const auto emitWorkgroup = [&](Workgroup &workgroup, const Index &number) {
      Index matrix = number / tiles, tile = number - matrix * tiles;
      Index part = parts.is(1) ? 0 : matrix / batches;
      const Task task{
          matrix - part * batches,
          {tile / across * shape.rows, tile % across * shape.columns, queryCount_, columnCount_},
          part * length,
          min((part + 1) * length, keyCount_),
          partialsOf(room, matrix * queryCount_)};
      Pointer memory = workgroup.shareBytes(std::max(tiles_.slabBytes(), results.bytes()));
      const Values outputs = attend(workgroup, memory, task, parts);
      const ResultSink whole =
          ResultSink::finishing(parts_[Part::Outputs], loops_.at(Part::Outputs, task.batch),
                                loops_.queriesIn(Part::Outputs), loops_.columns);
      results.emit(emit_, workgroup, memory, outputs, task.bounds,
                   whole.unlessSplit(emit_, parts, task.partials + 2, columnCount_ + 2));
    };
    Workgroup::launchOnce(emit_, parts * batches * tiles, tiles_.outputs.threads(), emitWorkgroup);
  }

  void launchMerge(const Index &parts, const Pointer &room) {
    Index queries = loops_.batchCount() * queryCount_;
    Workgroup::launchEach(emit_, queries * columnCount_, [&](const Index &output) {
      Index query = output / columnCount_, column = output - query * columnCount_;
      const OnlineSoftmax::State merged = OnlineSoftmax::merge(
          emit_, sumType_, parts, [&](const Index &part) -> OnlineSoftmax::State {
            Pointer own = partialsOf(room, part * queries + query);
            return {{load(emit_, own)}, {load(emit_, own + 1)}, {load(emit_, own + column + 2)}};
          });
      const auto rowIn = [&](Part part) {
        return loops_.at(part, query / queryCount_).at(loops_.queriesIn(part), query % queryCount_);
      };
      Value divisor =
          resultsOf(Part::Total, loops_.found.total, rowIn(Part::Total), merged.totals).front();
      Value factor = OnlineSoftmax::reciprocal(emit_, merged.peaks.front(), divisor);
      parts_[Part::Outputs].mergeAndFinish(
          rowIn(Part::Outputs).at(loops_.columns, column),
          {arith::MulFOp::create(emit_, merged.outputs.front(), factor)});
    });
  }

  AttentionRequest request() const {
    const Operand queries = loops_.queriesOf(loops_.scores), keys = loops_.keysOf(loops_.scores);
    const Operand values = loops_.valuesOf(loops_.outputs);
    AttentionRequest request{
        machine_.request({queries.element(), keys.element(), values.element()}, sumType_),
        queries.shapeOn(machine_, /*guessesDepth=*/true),
        keys.shapeOn(machine_, /*guessesDepth=*/true),
        values.shapeOn(machine_, /*guessesDepth=*/false),
        plannedSize(keyCount_),
        depth_.known().has_value()};
    request.batch = loops_.batchCount().estimate();
    request.rows = plannedSize(queryCount_);
    request.columns = plannedSize(columnCount_);
    request.depth = plannedSize(depth_);
    return request;
  }

  Inputs makeInputs(Workgroup &workgroup, const Pointer &memory, const Index &batch) {
    int64_t used = 0;
    const auto make = [&](const Operand &operand, const SlabLayout &layout) -> Input {
      const int64_t first = std::exchange(used, used + layout.bytes);
      return {{emit_, workgroup, machine_, operand, layout, /*padding=*/0},
              {layout, workgroup.partOf(memory, first, layout.bytes, operand.element())}};
    };
    const LoopNest scores = loops_.at(Part::Scores, batch);
    return {make(loops_.queriesOf(scores), tiles_.queries),
            make(loops_.keysOf(scores), tiles_.keys),
            make(loops_.valuesOf(loops_.at(Part::Outputs, batch)), tiles_.values)};
  }

  Value number(double value) { return emit_.constant(emit_.getFloatAttr(sumType_, value), 1); }

  Value widened(Value value) {
    return value.getType() == sumType_ ? value : arith::ExtFOp::create(emit_, sumType_, value);
  }

  void multiply(const TileLayout &tile, const Fragments &lefts, const Fragments &rights,
                Values &sums) {
    multiplyFragments(emit_, tile.instruction, lefts, rights, sums,
                      [&](Value left, Value right, Value sum) -> Value {
                        left = widened(left);
                        return math::FmaOp::create(emit_, left, widened(right), sum);
                      });
  }

  /// The products of the tile's queries with one slab of keys.
  Values sumScores(Workgroup &workgroup, const Inputs &inputs, const Index &firstQuery,
                   const Index &firstKey) {
    const auto addSlabs = [&](const Index &depth, const Values &sums) {
      return multiplySlabs(emit_, workgroup, tiles_.scores, inputs.queries.slab, inputs.keys.slab,
                           depth, sums,
                           [&](const Fragments &lefts, const Fragments &rights, Values &current) {
                             multiply(tiles_.scores, lefts, rights, current);
                           });
    };
    const Values zeros(placeCount(tiles_.scores.sums), number(0));
    if (tiles_.keepsQueries)
      return addSlabs(roundUp(depth_, tiles_.scores.shape.depth), zeros);
    return emit_.loop(0, depth_, tiles_.keys.depth, zeros,
                      [&](const Index &depth, const Values &sums) {
                        inputs.queries.copy({{firstQuery}, {depth}});
                        inputs.keys.copy({{firstKey}, {depth}});
                        workgroup.barrier();
                        Values next = addSlabs(tiles_.keys.depth, sums);
                        workgroup.barrier();
                        return next;
                      });
  }

  /// Applies the scale, the mask and whatever else follows the first product. Keys that do not
  /// exist are hidden.
  void finishScores(Values &sums, const OnlineSoftmax &softmax, ArrayRef<LoopNest> rows,
                    const Index &ownKey) {
    const bool areKeysWhole = (keyCount_ % tiles_.keys.outer).is(0);
    for (int64_t place = 0; place < std::ssize(sums); ++place) {
      const Step position = positionOf(place, tiles_.scores.sums.placeBits);
      const LoopNest &row = rows[llvm::find(softmax.rows(), position.row) - softmax.rows().begin()];
      Index key = ownKey + position.column;
      Point point(
          row.at(loops_.found.keyLoopOfScores, areKeysWhole ? key : min(key, keyCount_ - 1)));
      sums[place] =
          widened(parts_[Part::Scores].resultIn(loops_.found.scores, point, {sums[place]}));
      if (areKeysWhole)
        continue;
      Value left = (keyCount_ - ownKey).value(emit_);
      Value exists = arith::CmpIOp::create(emit_, arith::CmpIPredicate::sgt, left,
                                           Index(position.column).value(emit_));
      sums[place] = arith::SelectOp::create(emit_, exists, sums[place], number(-HUGE_VAL));
    }
  }

  void addValues(const Workgroup &workgroup, const SlabInUse &values, const OnlineSoftmax &softmax,
                 const Values &powers, Values &outputs) {
    const TileLayout &tile = tiles_.outputs;
    FragmentReader reader(emit_, workgroup, tile, FragmentReader::Right, values.layout, values.room,
                          0);
    for (int64_t repeat = 0; repeat < tile.depthRepeats; ++repeat) {
      const Fragments rights = reader.at(repeat);
      for (const Fragments &lefts : softmax.operandsAt(powers, repeat))
        multiply(tile, lefts, rights, outputs);
    }
  }

  /// A part's nest at each of the thread's queries.
  SmallVector<LoopNest, 0> rowsOf(Part part, const Index &batch, const Index &ownQuery,
                                  const OnlineSoftmax &softmax) {
    const LoopNest nest = loops_.at(part, batch);
    return llvm::map_to_vector<0>(softmax.rows(), [&](int64_t row) {
      return nest.at(loops_.queriesIn(part), min(ownQuery + row, queryCount_ - 1));
    });
  }

  /// What a reduction of the softmax gives in `buffer`, for rows whose terms come to `partials`.
  Values resultsOf(Part part, Value buffer, ArrayRef<LoopNest> rows, Values partials) {
    for (auto [row, value] : llvm::zip_equal(rows, partials))
      value = widened(parts_[part].resultIn(buffer, row, {value}));
    return partials;
  }

  /// All the threads that have a query store the same for it.
  void keepRow(const Pointer &partials, const Index &query, Value peak, Value total) {
    emit_.ifLess(query, queryCount_, [&] {
      store(emit_, peak, partialsOf(partials, query));
      store(emit_, total, partialsOf(partials, query) + 1);
    });
  }

  /// The thread's share of the tile of outputs.
  Values attend(Workgroup &workgroup, const Pointer &memory, const Task &task, const Index &parts) {
    const Index &batch = task.batch;
    const TileBounds &bounds = task.bounds;
    const Inputs inputs = makeInputs(workgroup, memory, batch);
    const OnlineSoftmax softmax(emit_, workgroup, tiles_, sumType_,
                                getElementTypeOrSelf(loops_.found.weights->get()),
                                inputs.values.slab.room.element);
    const auto own = [&](int64_t Step::*axis) {
      return spread(workgroup.thread(), stepsAlong(axis, tiles_.scores.sums.laneBits));
    };
    Index ownQuery = bounds.firstRow + own(&Step::row);
    const auto rows = [&](Part part) { return rowsOf(part, batch, ownQuery, softmax); };
    const SmallVector<LoopNest, 0> scoreRows = rows(Part::Scores);

    const auto keysAt = [](const Index &first) { return SlabCopier::Corner{{first}, {0}}; };
    const auto valuesAt = [&](const Index &first) {
      return SlabCopier::Corner{{bounds.firstColumn}, {first}};
    };
    const auto fetch = [&](const Index &first) -> Groups {
      Index more = task.endKey - first;
      return {tiles_.keepsQueries ? inputs.keys.copier.fetch(keysAt(first), more) : Values(),
              inputs.values.copier.fetch(valuesAt(first), more)};
    };
    const auto takeSlab = [&](const Index &firstKey, ArrayRef<Values> carried) {
      workgroup.barrier();
      if (tiles_.keepsQueries)
        inputs.keys.copier.commit(carried[0], keysAt(firstKey), inputs.keys.slab.room);
      inputs.values.copier.commit(carried[1], valuesAt(firstKey), inputs.values.slab.room);
      workgroup.barrier();
      Groups next = fetch(firstKey + tiles_.keys.outer);

      OnlineSoftmax::State state = softmax.unflatten(carried[2]);
      Values scores = sumScores(workgroup, inputs, bounds.firstRow, firstKey);
      finishScores(scores, softmax, scoreRows, firstKey + own(&Step::column));
      addValues(workgroup, inputs.values.slab, softmax, softmax.absorb(state, scores),
                state.outputs);
      next.push_back(state.flatten());
      return next;
    };

    Groups start = fetch(task.firstKey);
    if (tiles_.keepsQueries)
      inputs.queries.copy({{bounds.firstRow}, {0}});
    // The peak's lower bound may as well come before the keys.
    const Values peaks = resultsOf(Part::Peak, loops_.found.peak, rows(Part::Peak),
                                   Values(scoreRows.size(), number(-HUGE_VAL)));
    start.push_back(softmax.start(peaks).flatten());
    const OnlineSoftmax::State end = softmax.unflatten(
        loopCarrying(emit_, task.firstKey, task.endKey, tiles_.keys.outer, start, takeSlab).back());
    const Values totals = softmax.totalsOf(end);
    const auto keepRows = [&] {
      for (auto [row, peak, total] : llvm::zip_equal(softmax.rows(), end.peaks, totals))
        keepRow(task.partials, ownQuery + row, peak, total);
      return Values(totals.size(), number(1));
    };
    const auto divideRows = [&] {
      Values factors = resultsOf(Part::Total, loops_.found.total, rows(Part::Total), totals);
      for (auto [factor, peak] : llvm::zip_equal(factors, end.peaks))
        factor = OnlineSoftmax::reciprocal(emit_, peak, factor);
      return factors;
    };
    // With no keys the outputs are empty sums, whatever their divisors.
    const auto leaveRows = [&] { return Values(totals.size(), number(1)); };
    return softmax.outputsOf(end, emit_.chooseLess(1, parts, keepRows, [&] {
      return emit_.chooseLess(0, keyCount_, divideRows, leaveRows);
    }));
  }

  Emitter &emit_;
  ArrayRef<Formula> parts_;
  AttentionLoops loops_;
  Machine machine_;
  Type sumType_;
  Index queryCount_, keyCount_, depth_, columnCount_;
  AttentionTiles tiles_;
};

} // namespace

bool emitAttention(const KernelBody &body) {
  const std::optional<OnlineAttention> found = graph::matchOnlineAttention(body.kernel);
  if (found)
    AttentionEmitter(body, *found).emit();
  return found.has_value();
}

} // namespace rt::codegen::grid
