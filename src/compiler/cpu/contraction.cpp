// for each block of rows and panels, in parallel:
//   for each slab of the depth:
//     pack the slab's panels
//     for each strip of rows:
//       for each tile of rows, and each panel: accumulate in registers, and keep the sums in
//       scratch after the last slab: add the start values, apply the fused ops, and store
//
// A tile is always whole: it repeats the last row and reads zeros past the last column. Only the
// last step knows of edges, layouts and fused ops.

#include "compiler/cpu/contraction.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/packing.h"
#include "compiler/cpu/pointwise.h"
#include "compiler/cpu/tasks.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

constexpr int64_t kUnrolledSteps = 9;
constexpr int64_t kMaxBlockColumns = 1024;
/// With this many tasks a thread, an uneven split costs little.
constexpr int64_t kTasksPerThread = 8;

/// Some rows and panels of one batch.
struct Block {
  LoopNest nest; // at the batch, and the block's columns
  Index rowBegin;
  Index rowEnd;
  Index panelCount;
  Pointer prepacked; // the first panel
  Pointer sums;
  Pointer packedRight;
  Pointer packedLeft;
};

class ContractionEmitter {
public:
  ContractionEmitter(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     const Pointer &prepacked)
      : emit_(emit), formula_(formula), plan_(plan), nest_(plan.nest), prepacked_(prepacked),
        width_(plan.panelWidth()), rows_(nest_.volume(plan.rows)),
        tiles_(ceilDiv(rows_, plan.tileRows)), panels_(ceilDiv(nest_.extents[plan.column], width_)),
        innerDepth_(nest_.volume(ArrayRef(plan.depth).drop_front())) {
    const Index &outerDepth = nest_.extents[plan.depth.front()];
    slabs_ = max(ceilDiv(outerDepth, max(plan.blockDepth / max(innerDepth_, 1), 1)), 1);
    slabDepth_ = ceilDiv(outerDepth, slabs_);
    // The extra row keeps panels from falling on the same cache sets.
    slabPanelSize_ = (slabDepth_ * innerDepth_ + 1) * width_;
    Index fitting =
        plan.blockBytes / (max(slabPanelSize_ - width_, 1) * bytesOf(typeOf(plan.right)));
    blockPanels_ = min(max(min(fitting, kMaxBlockColumns / width_), 1), panels_);
    blockTiles_ = min(plan.blockRows / plan.tileRows, tiles_);
    stripRows_ = min(plan.stripTiles, tiles_) * plan.tileRows;
  }

  void emit() {
    auto [rowBlocks, columnBlocks] = splitWork();
    Index perBatch = rowBlocks * columnBlocks;
    emit_.parallelLoop(
        nest_.volume(plan_.batch) * perBatch,
        [&, rowBlocks = rowBlocks, columnBlocks = columnBlocks](const Index &task) {
          Index batch = plan_.batch.empty() ? 0 : task / perBatch;
          Index within = perBatch.is(1) ? 0 : task - batch * perBatch;
          Index columnBlock = columnBlocks.is(1) ? 0 : within / rowBlocks;
          Index rowBlock = rowBlocks.is(1) ? 0 : within - columnBlock * rowBlocks;

          Index firstPanel = columnBlock * panels_ / columnBlocks;
          Block block;
          block.panelCount = (columnBlock + 1) * panels_ / columnBlocks - firstPanel;
          block.rowBegin = rowBlock * tiles_ / rowBlocks * plan_.tileRows;
          block.rowEnd = min((rowBlock + 1) * tiles_ / rowBlocks * plan_.tileRows, rows_);
          Index firstColumn = firstPanel * width_;
          Index columns = min(block.panelCount * width_, nest_.extents[plan_.column] - firstColumn);
          block.nest = nest_.at(plan_.batch, batch).slice(plan_.column, firstColumn, columns);
          block.prepacked = prepacked_ + (batch * panels_ + firstPanel) * wholePanelSize();
          withBuffers(block);
        });
  }

private:
  Type typeOf(unsigned access) const { return nest_.accesses[access].start.element; }
  Index wholePanelSize() const { return nest_.volume(plan_.depth) * width_; }
  /// From one row of sums to the next.
  Index sumsStride() const { return blockPanels_ * width_; }

  /// How many blocks of rows and of columns: as few as the caches allow and the threads need.
  std::pair<Index, Index> splitWork() {
    Index rowBlocks = ceilDiv(tiles_, blockTiles_);
    Index columnBlocks = ceilDiv(panels_, blockPanels_);
    Index batches = nest_.volume(plan_.batch);
    Index cycles = batches * tiles_ * panels_ * (nest_.volume(plan_.depth) + 8) * plan_.tileRows *
                   plan_.tileVectors / 2;
    Index worthwhile = max(cycles / static_cast<int64_t>(kTaskCycles / 2), 1);
    if (worthwhile.is(1))
      return {rowBlocks, columnBlocks};
    Index threads = min(emit_.threadCount(), worthwhile);

    // Each block of rows reads, or packs, all of its panels again, and each block of columns its
    // rows.
    double columns = nest_.extents[plan_.column].estimate();
    bool byColumns =
        panels_.estimate() >= 4 && columns * (plan_.prepacked ? 1 : 2) >= rows_.estimate();
    auto [first, firstUnits] =
        byColumns ? std::tie(columnBlocks, panels_) : std::tie(rowBlocks, tiles_);
    auto [second, secondUnits] =
        byColumns ? std::tie(rowBlocks, tiles_) : std::tie(columnBlocks, panels_);
    Index others = batches * second;
    Index even = emit_.selectLess(0, others * first % threads, roundUp(first, threads), first);
    first =
        emit_.selectLess(others * first, threads * kTasksPerThread, min(even, firstUnits), first);
    second = min(max(second, ceilDiv(threads, batches * first)), secondUnits);
    return {rowBlocks, columnBlocks};
  }

  void withBuffers(Block &block) {
    auto withOptional = [&](bool needed, Type type, const Index &count, Pointer &slot,
                            function_ref<void()> body) {
      if (!needed)
        return body();
      emit_.withScratch(type, count, [&](const Pointer &scratch) {
        slot = scratch;
        body();
      });
    };
    // With one slab, a strip's sums are not needed after it.
    Index sumRows = emit_.selectLess(1, slabs_, blockTiles_ * plan_.tileRows, stripRows_);
    withOptional(true, formula_.accumulatorTypes()[0], sumRows * sumsStride(), block.sums, [&] {
      withOptional(!plan_.prepacked, typeOf(plan_.right), blockPanels_ * slabPanelSize_,
                   block.packedRight, [&] {
                     withOptional(plan_.packsLeft, typeOf(plan_.left),
                                  slabDepth_ * innerDepth_ * leftPanelWidth(), block.packedLeft,
                                  [&] {
                                    emit_.loop(0, slabs_, 1,
                                               [&](const Index &slab) { emitSlab(block, slab); });
                                  });
                   });
    });
  }

  int64_t leftPanelWidth() const { return plan_.stripTiles * plan_.tileRows; }

  void emitSlab(const Block &block, const Index &slab) {
    unsigned outer = plan_.depth.front();
    Index begin = slab * slabDepth_;
    bool even = (slabs_ * slabDepth_).sameAs(nest_.extents[outer]);
    LoopNest nest = block.nest.slice(
        outer, begin, even ? slabDepth_ : min(slabDepth_, nest_.extents[outer] - begin));

    Panels right{block.prepacked + begin * innerDepth_ * width_, width_, wholePanelSize()};
    if (!plan_.prepacked) {
      right = {block.packedRight, width_, slabPanelSize_};
      emitPacking(emit_, nest, plan_.right, plan_.depth, plan_.column, right);
    }
    emit_.loop(block.rowBegin, block.rowEnd, leftPanelWidth(), [&](const Index &first) {
      Index end = min(first + leftPanelWidth(), block.rowEnd);
      Pointer sums =
          block.sums + emit_.selectLess(1, slabs_, first - block.rowBegin, 0) * sumsStride();
      emitStrip(block, nest, right, first, end, sums, slab);
      emit_.ifLess(slabs_ - 2, slab, [&] { finishStrip(block.nest, first, end, sums); });
    });
  }

  void emitStrip(const Block &block, const LoopNest &nest, const Panels &right, const Index &first,
                 const Index &end, const Pointer &sums, const Index &slab) {
    // `walk` holds the two operands alone, so that a step of the depth moves nothing else.
    LoopNest walk{
        nest.extents, nest.reduces, {nest.accesses[plan_.left], nest.accesses[plan_.right]}};
    walk.accesses[kRight].strides = denseStrides(nest, plan_.depth, width_);
    if (plan_.packsLeft) {
      emitPacking(emit_, nest.slice(plan_.rows[0], first, end - first), plan_.left, plan_.depth,
                  plan_.rows[0], {block.packedLeft, leftPanelWidth(), 0});
      walk.accesses[kLeft] = {block.packedLeft + first * -1,
                              denseStrides(nest, plan_.depth, leftPanelWidth())};
      walk.accesses[kLeft].strides[plan_.rows[0]] = 1;
    }
    bool wholeTiles = plan_.packsLeft || (tiles_ * plan_.tileRows).sameAs(rows_);
    Index stripEnd = plan_.stripTiles == 1 ? first + 1 : end;
    emit_.loop(first, stripEnd, plan_.tileRows, [&](const Index &tile) {
      SmallVector<Pointer> rows;
      for (int64_t i = 0; i < plan_.tileRows; ++i) {
        Index row = wholeTiles || i == 0 ? tile + i : min(tile + i, rows_ - 1);
        rows.push_back(resolved(emit_, walk.at(plan_.rows, row).accesses[kLeft].start));
      }
      emit_.loop(0, block.panelCount, 1, [&](const Index &panel) {
        LoopNest steps = walk;
        steps.accesses[kLeft].start.offset = 0;
        steps.accesses[kRight].start = resolved(emit_, right.start + panel * right.stride);
        emitTile(steps, rows, sums + ((tile - first) * sumsStride() + panel * width_), slab);
      });
    });
  }

  void emitTile(const LoopNest &steps, ArrayRef<Pointer> rows, const Pointer &sums,
                const Index &slab) {
    int64_t registers = plan_.tileRows * plan_.tileVectors;
    auto sumAt = [&](int64_t i) {
      return sums + (sumsStride() * (i / plan_.tileVectors) + i % plan_.tileVectors * plan_.lanes);
    };
    Values accumulators = emit_.ifLess(
        0, slab,
        [&] {
          return llvm::map_to_vector<4>(
              llvm::seq(registers), [&](int64_t i) { return load(emit_, sumAt(i), plan_.lanes); });
        },
        [&] { return Values(registers, formula_.combiners()[0].identity(emit_, plan_.lanes)); });
    accumulators = forEachPoint(
        emit_, steps, plan_.depth, accumulators,
        [&](const LoopNest &at, const Values &current) { return emitStep(at, rows, current); },
        formula_.cyclesPerStep() <= 2.5 ? kUnrolledSteps : 1);
    for (int64_t i = 0; i < registers; ++i)
      store(emit_, accumulators[i], sumAt(i), plan_.lanes);
  }

  Values emitStep(const LoopNest &at, ArrayRef<Pointer> rows, const Values &accumulators) {
    Values right;
    for (int64_t vector = 0; vector < plan_.tileVectors; ++vector)
      right.push_back(load(emit_, at.accesses[kRight].start + vector * plan_.lanes, plan_.lanes));
    Values next;
    Point point(nest_, std::nullopt, plan_.lanes);
    for (const Pointer &row : rows) {
      point.values[plan_.left] = load(emit_, row + at.accesses[kLeft].start.offset, plan_.lanes, 0);
      for (Value vector : right) {
        point.values[plan_.right] = vector;
        next.push_back(formula_.step(point, {accumulators[next.size()]}).front());
      }
    }
    return next;
  }

  /// Turns the sums of rows [first, end) into results, a run of neighbouring rows at a time.
  void finishStrip(LoopNest nest, const Index &first, const Index &end, const Pointer &sums) {
    for (unsigned operand : {plan_.left, plan_.right})
      nest.accesses[operand].strides.assign(nest.extents.size(), 0);
    unsigned partial = nest.addAccess(sums + first * sumsStride() * -1);
    nest.accesses[partial].strides = denseStrides(nest, plan_.rows, sumsStride());
    nest.accesses[partial].strides[plan_.column] = 1;
    Loops outer = nest.merge(plan_.rows);
    unsigned inner = outer.pop_back_val();
    Loops order = nest.inMemoryOrder({inner, plan_.column}, formula_.mainOutput());

    auto finishRun = [&](const LoopNest &line, const Index &begin, const Index &runEnd) {
      forEachVector(
          emit_, line.slice(inner, begin, runEnd - begin), order, formula_.width(),
          [&](Point point) { formula_.mergeAndFinish(point, {point.read(emit_, partial)}); });
    };
    if (outer.empty())
      return finishRun(nest, first, end);
    const Index &length = nest.extents[inner];
    emit_.loop(first / length, ceilDiv(end, length), 1, [&](const Index &line) {
      finishRun(nest.at(outer, line), max(first - line * length, 0),
                min(end - line * length, length));
    });
  }

  static constexpr unsigned kLeft = 0, kRight = 1;

  Emitter &emit_;
  const Formula &formula_;
  const ContractionPlan &plan_;
  const LoopNest &nest_;
  Pointer prepacked_;
  int64_t width_;
  Index rows_, tiles_, panels_, innerDepth_;
  Index slabs_, slabDepth_, slabPanelSize_;
  Index blockPanels_, blockTiles_, stripRows_;
};

} // namespace

void emitContraction(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     const Pointer &prepacked) {
  ContractionEmitter(emit, formula, plan, prepacked).emit();
}

} // namespace rt::codegen::cpu
