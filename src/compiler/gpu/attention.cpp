// A workgroup takes a tile of queries past all keys, a slab at a time. The scores of one slab are
// all that ever exist, and only in registers.

#include "compiler/gpu/kernels.h"
#include "compiler/gpu/online_softmax.h"
#include "compiler/gpu/slab.h"
#include "compiler/gpu/tile_results.h"
#include "compiler/graph/online_attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

using graph::OnlineAttention;
using Part = OnlineAttention::Part;

/// The loops of an attention's parts, by what they count.
struct AttentionLoops {
  AttentionLoops(const KernelBody &body, const OnlineAttention &found)
      : body(body), found(found), scores(body.parts[Part::Scores].nest()),
        outputs(body.parts[Part::Outputs].nest()),
        queryAccess(body.parts[Part::Scores].accessOf(*found.queries)),
        keyAccess(body.parts[Part::Scores].accessOf(*found.keys)),
        valueAccess(body.parts[Part::Outputs].accessOf(*found.values)) {
    // Heads that share their keys and values are only more queries.
    for (auto [row, first, last] :
         llvm::enumerate(body.rowLoops(Part::Scores), body.rowLoops(Part::Outputs)))
      if (!scores.extents[first].is(1))
        (scores.stride(keyAccess, first).is(0) && outputs.stride(valueAccess, last).is(0)
             ? queryRows
             : batchRows)
            .push_back(row);
    depth = scores.merge(scores.inMemoryOrder(scores.reductionLoops(), keyAccess));
    columns = outputs.parallelLoops();
    llvm::erase_if(columns, [&](unsigned loop) {
      return llvm::is_contained(body.rowLoops(Part::Outputs), loop);
    });
    columns = outputs.merge(outputs.inMemoryOrder(columns, valueAccess));
  }

  Loops queriesIn(Part part) const { return loopsIn(part, queryRows); }
  Index batchCount() const { return scores.volume(loopsIn(Part::Scores, batchRows)); }
  LoopNest at(Part part, const Index &batch) const {
    const LoopNest &whole = part == Part::Scores    ? scores
                            : part == Part::Outputs ? outputs
                                                    : body.parts[part].nest();
    return whole.at(loopsIn(part, batchRows), batch);
  }
  Operand queriesOf(const LoopNest &nest) const {
    return {nest, queryAccess, queriesIn(Part::Scores), depth};
  }
  Operand keysOf(const LoopNest &nest) const {
    return {nest, keyAccess, {found.keyLoopOfScores}, depth};
  }
  Operand valuesOf(const LoopNest &nest) const {
    return {nest, valueAccess, columns, {found.keyLoopOfOutputs}};
  }
  Loops loopsIn(Part part, ArrayRef<size_t> rows) const {
    return llvm::map_to_vector(rows, [&](size_t row) { return body.rowLoops(part)[row]; });
  }

  const KernelBody &body;
  OnlineAttention found;
  LoopNest scores, outputs;
  unsigned queryAccess, keyAccess, valueAccess;
  /// Positions among the kernel's row loops.
  SmallVector<size_t> queryRows, batchRows;
  Loops depth, columns;
};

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
    const TileResults results(tiles_.outputs, sumType_, tiles_.slabBytes());
    Index across = ceilDiv(columnCount_, shape.columns);
    Index tiles = across * ceilDiv(queryCount_, shape.rows);
    const auto emitWorkgroup = [&](Workgroup &workgroup, const Index &number) {
      Index batch = number / tiles, tile = number - batch * tiles;
      const TileBounds bounds{tile / across * shape.rows, tile % across * shape.columns,
                              queryCount_, columnCount_};
      Pointer memory = workgroup.shareBytes(std::max(tiles_.slabBytes(), results.bytes()));
      const Values outputs = attend(workgroup, memory, batch, bounds);
      results.emit(emit_, workgroup, memory, outputs, bounds,
                   ResultSink::finishing(parts_[Part::Outputs], loops_.at(Part::Outputs, batch),
                                         loops_.queriesIn(Part::Outputs), loops_.columns));
    };
    emit_.ifLess(0, columnCount_, [&] {
      Workgroup::launch(emit_, loops_.batchCount() * tiles, tiles_.outputs.threads(),
                        emitWorkgroup);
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

  /// The thread's share of the tile of outputs.
  Values attend(Workgroup &workgroup, const Pointer &memory, const Index &batch,
                const TileBounds &bounds) {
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

    emit_.ifLess(0, keyCount_, [&] {
      if (tiles_.keepsQueries) {
        inputs.queries.copy({{bounds.firstRow}, {0}});
        inputs.keys.copy({{0}, {0}});
      }
      inputs.values.copy({{bounds.firstColumn}, {0}});
      workgroup.barrier();
    });
    const auto takeSlab = [&](const Index &firstKey, const Values &carried) {
      Index next = firstKey + tiles_.keys.outer, more = keyCount_ - next;
      const SlabCopier::Corner nextKeys{{next}, {0}}, nextValues{{bounds.firstColumn}, {next}};
      const Values keys = tiles_.keepsQueries ? inputs.keys.copier.fetch(nextKeys, more) : Values();
      const Values values = inputs.values.copier.fetch(nextValues, more);

      OnlineSoftmax::State state = softmax.unflatten(carried);
      Values scores = sumScores(workgroup, inputs, bounds.firstRow, firstKey);
      finishScores(scores, softmax, scoreRows, firstKey + own(&Step::column));
      addValues(workgroup, inputs.values.slab, softmax, softmax.absorb(state, scores),
                state.outputs);
      workgroup.barrier();
      emit_.ifLess(0, more, [&] {
        if (tiles_.keepsQueries)
          inputs.keys.copier.commit(keys, nextKeys, inputs.keys.slab.room);
        inputs.values.copier.commit(values, nextValues, inputs.values.slab.room);
        workgroup.barrier();
      });
      return state.flatten();
    };
    // The peak's lower bound may as well come before the keys.
    const Values peaks = resultsOf(Part::Peak, loops_.found.peak, rows(Part::Peak),
                                   Values(scoreRows.size(), number(-HUGE_VAL)));
    const OnlineSoftmax::State end = softmax.unflatten(
        emit_.loop(0, keyCount_, tiles_.keys.outer, softmax.start(peaks).flatten(), takeSlab));
    const Values totals = softmax.totalsOf(end);
    return softmax.finish(
        end, resultsOf(Part::Total, loops_.found.total, rows(Part::Total), totals), keyCount_);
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
