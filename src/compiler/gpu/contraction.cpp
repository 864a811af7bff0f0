// A workgroup computes a tile of up to 64 by 64 results. It copies a slab of each operand to
// workgroup memory, and each of its 16 by 16 threads keeps up to 4 by 4 sums in registers.

#include "compiler/codegen/memory_ops.h"
#include "compiler/gpu/kernels.h"
#include "compiler/gpu/workgroup.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

constexpr int64_t kThreadsPerSide = 16;
constexpr int64_t kSlabDepth = 16;
constexpr int64_t kMaxPerThread = 4;
static_assert(kThreadsPerSide * kThreadsPerSide == kWorkgroupThreads);

/// An operand, and the loops that only it moves along: the rows, or the columns.
struct Side {
  unsigned access = 0;
  Loops loops;
  Index count;
  int64_t perThread = 1;

  int64_t tile() const { return perThread * kThreadsPerSide; }
  /// One more than the tile, so that a column of the slab lies in different banks.
  int64_t slabStride() const { return tile() + 1; }
};

class ContractionEmitter {
public:
  ContractionEmitter(Emitter &emit, const Formula &formula)
      : emit_(emit), formula_(formula), nest_(formula.nest()) {
    rows_.access = formula.inputs()[0];
    columns_.access = formula.inputs()[1];
    Loops outputs = nest_.merge(nest_.inMemoryOrder(nest_.parallelLoops(), formula.mainOutput()));
    // Neighbouring threads take neighbouring columns, so those should be neighbours in the result.
    if (!outputs.empty() && nest_.stride(columns_.access, outputs.back()).is(0))
      std::swap(rows_, columns_);
    for (unsigned loop : outputs)
      (nest_.stride(columns_.access, loop).is(0) ? rows_.loops
       : nest_.stride(rows_.access, loop).is(0)  ? columns_.loops
                                                 : batch_)
          .push_back(loop);
    depth_ = nest_.merge(nest_.inMemoryOrder(nest_.reductionLoops(), formula.largestInput(nest_)));
    for (Side *side : {&rows_, &columns_}) {
      side->count = nest_.volume(side->loops);
      while (side->perThread < kMaxPerThread &&
             side->count.estimate() > static_cast<double>(side->tile()))
        side->perThread *= 2;
    }
  }

  bool reusesBothOperands() const { return !rows_.loops.empty() && !columns_.loops.empty(); }

  void emit() {
    Index tilesAcross = ceilDiv(columns_.count, columns_.tile());
    Index tiles = tilesAcross * ceilDiv(rows_.count, rows_.tile());
    Workgroup::launch(emit_, nest_.volume(batch_) * tiles, kWorkgroupThreads,
                      [&](Workgroup &workgroup, const Index &number) {
                        Index tile = batch_.empty() ? number : number % tiles;
                        emitTile(workgroup, nest_.at(batch_, number / tiles),
                                 tile / tilesAcross * rows_.tile(),
                                 tile % tilesAcross * columns_.tile());
                      });
  }

private:
  /// Past an edge it copies the last element again, which no sum that is kept will read.
  void copySlab(const Index &thread, const LoopNest &nest, const Side &side, const Index &first,
                const Index &slab, const Pointer &shared) {
    LoopNest operand{nest.extents, nest.reduces, {nest.accesses[side.access]}};
    bool deepFirst = operand.distance(0, depth_.back()) < operand.distance(0, side.loops.back());
    for (int64_t turn = 0; turn < side.perThread; ++turn) {
      Index across = deepFirst ? thread / kSlabDepth + turn * (kWorkgroupThreads / kSlabDepth)
                               : thread % side.tile();
      Index deep = deepFirst ? thread % kSlabDepth
                             : thread / side.tile() + turn * (kWorkgroupThreads / side.tile());
      LoopNest at = operand.at(side.loops, within(first + across, side.count, side.tile()))
                        .at(depth_, within(slab + deep, nest.volume(depth_), kSlabDepth));
      store(emit_, load(emit_, at.accesses[0].start), shared + (deep * side.slabStride() + across));
    }
  }

  static Index within(const Index &position, const Index &count, int64_t tile) {
    return count.known() && *count.known() % tile == 0 ? position : min(position, count - 1);
  }

  Values multiplySlab(const Pointer &left, const Pointer &right, const Index &depth,
                      const Values &sums) {
    return emit_.loop(0, depth, 1, sums, [&](const Index &k, const Values &current) {
      auto loadOwn = [&](const Side &side, const Pointer &shared) {
        return llvm::map_to_vector<4>(llvm::seq(side.perThread), [&](int64_t i) {
          return load(emit_, shared + (k * side.slabStride() + i * kThreadsPerSide));
        });
      };
      Values rowValues = loadOwn(rows_, left);
      Values columnValues = loadOwn(columns_, right);
      Values next;
      Point point(nest_);
      for (Value row : rowValues)
        for (Value column : columnValues) {
          point.values[rows_.access] = row;
          point.values[columns_.access] = column;
          next.push_back(formula_.step(point, {current[next.size()]}).front());
        }
      return next;
    });
  }

  void emitTile(Workgroup &workgroup, const LoopNest &nest, const Index &firstRow,
                const Index &firstColumn) {
    auto shareSlab = [&](const Side &side) {
      return workgroup.share(nest.accesses[side.access].start.element,
                             kSlabDepth * side.slabStride());
    };
    Pointer left = shareSlab(rows_);
    Pointer right = shareSlab(columns_);
    Index ownRow = workgroup.thread() / kThreadsPerSide;
    Index ownColumn = workgroup.thread() % kThreadsPerSide;
    Index depth = nest.volume(depth_);

    Values sums(rows_.perThread * columns_.perThread, formula_.identities(1).front());
    sums = emit_.loop(0, depth, kSlabDepth, sums, [&](const Index &slab, const Values &current) {
      copySlab(workgroup.thread(), nest, rows_, firstRow, slab, left);
      copySlab(workgroup.thread(), nest, columns_, firstColumn, slab, right);
      workgroup.barrier();
      Index steps = (depth % kSlabDepth).is(0) ? kSlabDepth : min(kSlabDepth, depth - slab);
      Values next = multiplySlab(left + ownRow, right + ownColumn, steps, current);
      workgroup.barrier();
      return next;
    });

    // A loop, because the fused ops may be long.
    emit_.loop(0, static_cast<int64_t>(sums.size()), 1, [&](const Index &i) {
      Index row = firstRow + ownRow + i / columns_.perThread * kThreadsPerSide;
      Index column = firstColumn + ownColumn + i % columns_.perThread * kThreadsPerSide;
      emit_.ifLess(max(row - rows_.count, column - columns_.count), 0, [&] {
        formula_.mergeAndFinish(nest.at(rows_.loops, row).at(columns_.loops, column),
                                {pick(sums, i)});
      });
    });
  }

  /// Registers have no addresses.
  Value pick(const Values &values, const Index &position) {
    Value picked = values.front();
    for (size_t i = 1; i < values.size(); ++i) {
      Value number = Index(static_cast<int64_t>(i)).value(emit_);
      Value isIt =
          arith::CmpIOp::create(emit_, arith::CmpIPredicate::eq, position.value(emit_), number);
      picked = arith::SelectOp::create(emit_, isIt, values[i], picked);
    }
    return picked;
  }

  Emitter &emit_;
  const Formula &formula_;
  LoopNest nest_;
  Side rows_, columns_;
  Loops batch_, depth_;
};

} // namespace

bool emitContraction(Emitter &emit, const Formula &formula) {
  if (!formula.isProduct())
    return false;
  ContractionEmitter contraction(emit, formula);
  if (!contraction.reusesBothOperands())
    return false;
  contraction.emit();
  return true;
}

} // namespace rt::codegen::grid
