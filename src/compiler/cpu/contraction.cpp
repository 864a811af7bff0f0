// for each block of rows and panels, in parallel:
//   for each slab of the depth:
//     pack the slab's panels
//     for each strip of rows:
//       for each tile of rows, and each panel: accumulate in registers, keep the sums in scratch
//       after the last slab: add the start values, apply the fused ops, and store
//
// Tiles come in a few sizes, and one that is too large repeats the last row and computes columns
// that do not exist. Only the last step knows of edges, layouts and fused ops.

#include "compiler/cpu/contraction.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/contraction_results.h"
#include "compiler/cpu/packing.h"
#include "compiler/cpu/tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

constexpr int64_t kMaxBlockColumns = 1024;
/// The next block is fetched during at most this many tiles, which is slow enough for any memory.
constexpr int64_t kPrefetchingTiles = 16;

/// Some rows and panels of one batch.
struct Block {
  LoopNest nest; // at the batch, and the block's columns
  Index rowBegin;
  Index rowEnd;
  Index panelCount;
  Pointer prepacked; // the first panel
};

/// A task's scratch.
struct Rooms {
  Pointer sums;
  Pointer right;
  Pointer left;
  Pointer excess; // what a dot product that shifts `left` adds to each column in this slab
};

/// A part of a block's depth.
struct Slab {
  Index number;
  /// The two operands alone, so that a step of the depth moves nothing else.
  LoopNest walk;
  Index panelStride;
  /// From one of its panels to the same one of the slab that runs next.
  Index toNext;
};

class ContractionEmitter {
public:
  ContractionEmitter(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     const Pointer &prepacked, Threading threading)
      : emit_(emit), formula_(formula), plan_(plan), nest_(plan.nest), prepacked_(prepacked),
        threading_(threading), width_(plan.panelWidth()), rows_(nest_.volume(plan.rows)),
        tiles_(ceilDiv(rows_, plan.tileRows)), panels_(ceilDiv(nest_.extents[plan.column], width_)),
        innerDepth_(plan.inWholeGroups(nest_).volume(ArrayRef(plan.depth).drop_front())) {
    const Index &outerDepth = nest_.extents[plan.depth.front()];
    int64_t granule = plan.depth.size() == 1 ? plan.group() : 1;
    Index longest = max(plan.blockDepth / max(innerDepth_, 1), 1);
    slabDepth_ = roundUp(ceilDiv(outerDepth, max(ceilDiv(outerDepth, longest), 1)), granule);
    slabs_ = max(ceilDiv(outerDepth, max(slabDepth_, 1)), 1);
    // The extra row keeps panels from falling on the same cache sets.
    slabPanelSize_ = (slabDepth_ * innerDepth_ + plan.group()) * width_;
    Index fitting = plan.blockBytes / (max(slabDepth_ * innerDepth_, 1) * width_ * rightBytes());
    blockPanels_ = min(max(min(fitting, kMaxBlockColumns / width_), 1), panels_);
    blockTiles_ = min(plan.blockRows / plan.tileRows, tiles_);
    stripRows_ = min(plan.stripTiles, tiles_) * plan.tileRows;
  }

  void emit() {
    std::tie(rowBlocks_, columnBlocks_) = splitWork();
    Index blocks = nest_.volume(plan_.batch) * rowBlocks_ * columnBlocks_;
    if (threading_ == Threading::Serial)
      return emitTask(0, blocks);
    // Small products share a task, and so its scratch.
    Index perTask = plan_.batch.empty() ? 1 : pointsPerTask(cyclesPerBatch(), 2);
    emit_.parallelLoop(ceilDiv(blocks, perTask), [&](const Index &task) {
      emitTask(task * perTask, perTask.is(1) ? task + 1 : min((task + 1) * perTask, blocks));
    });
  }

private:
  Type typeOf(unsigned access) const { return nest_.accesses[access].start.element; }
  int64_t rightBytes() const { return bytesOf(typeOf(plan_.right)); }
  bool hasWholePanels() const { return (panels_ * width_).sameAs(nest_.extents[plan_.column]); }
  bool isPrepacked() const { return plan_.source == RightSource::Prepacked; }
  bool hasExcess() const { return plan_.dot && plan_.dot->shiftsLeft(); }
  /// From one row of sums to the next.
  Index sumsStride() const { return blockPanels_ * width_; }

  Index cyclesPerBatch() const {
    return tiles_ * panels_ * (nest_.volume(plan_.depth) / plan_.group() + 8) *
           (std::max<int64_t>(plan_.tileRows, 4) * plan_.tileVectors / 2);
  }

  /// Each block of rows reads, or packs, all of its panels again, and each block of columns its
  /// rows. Those come from another core's cache, whereas constant panels are prefetched.
  bool splitsByColumns() const {
    bool hidesPanels = plan_.prefetches && tiles_.known() >= 2 * kPrefetchingTiles;
    double weight = hidesPanels ? 0.5 : isPrepacked() ? 1 : 2;
    return panels_.estimate() >= 4 &&
           nest_.extents[plan_.column].estimate() * weight >= rows_.estimate();
  }

  /// How many blocks of rows and of columns: as few as the caches allow and the threads need.
  std::pair<Index, Index> splitWork() {
    Index rowBlocks = ceilDiv(tiles_, blockTiles_);
    Index columnBlocks = ceilDiv(panels_, blockPanels_);
    if (threading_ == Threading::Serial)
      return {rowBlocks, columnBlocks};
    Index batches = nest_.volume(plan_.batch);
    Index worthwhile = max(batches * cyclesPerBatch() / static_cast<int64_t>(kTaskCycles / 2), 1);
    if (worthwhile.is(1))
      return {rowBlocks, columnBlocks};
    Index threads = min(emit_.threadCount(), worthwhile);

    bool byColumns = splitsByColumns();
    // Fewer tiles than this would wait for the panels that they prefetch.
    Index rowUnits = plan_.prefetches && panels_.estimate() >= 4
                         ? max(tiles_ / kPrefetchingTiles, rowBlocks)
                         : tiles_;
    auto [first, firstUnits] =
        byColumns ? std::tie(columnBlocks, panels_) : std::tie(rowBlocks, rowUnits);
    auto [second, secondUnits] =
        byColumns ? std::tie(rowBlocks, tiles_) : std::tie(columnBlocks, panels_);
    if (first.sameAs(firstUnits) && second.sameAs(secondUnits))
      return {rowBlocks, columnBlocks};
    Index others = batches * second;
    Index even = emit_.selectLess(0, others * first % threads, roundUp(first, threads), first);
    first =
        emit_.selectLess(others * first, threads * kTasksPerThread, min(even, firstUnits), first);
    second = min(max(second, ceilDiv(threads, batches * first)), secondUnits);
    return {rowBlocks, columnBlocks};
  }

  void emitTask(const Index &firstBlock, const Index &endBlock) {
    Type sum = formula_.accumulatorTypes()[0];
    // With one slab, a strip's sums are not needed after it.
    Index sumRows = emit_.selectLess(1, slabs_, blockTiles_ * plan_.tileRows, stripRows_);
    SmallVector<Scratch> needs;
    if (!plan_.finishesInRegisters)
      needs.push_back({rooms_.sums, sum, sumRows * sumsStride()});
    if (plan_.source == RightSource::Packed)
      needs.push_back({rooms_.right, typeOf(plan_.right), blockPanels_ * slabPanelSize_});
    if (plan_.packsLeft)
      needs.push_back(
          {rooms_.left, typeOf(plan_.left), slabDepth_ * innerDepth_ * leftPanelWidth()});
    if (plan_.shiftsRowsFirst)
      needs.push_back({rooms_.left, typeOf(plan_.left), shiftedRowSize() * plan_.tileRows});
    if (hasExcess())
      needs.push_back({rooms_.excess, sum, sumsStride()});
    emit_.withScratch(needs, [&] {
      emit_.loop(firstBlock, endBlock, 1, [&](const Index &number) {
        Block block = blockAt(number);
        emit_.loop(0, slabs_, 1, [&](const Index &slab) { emitSlab(block, slab); });
      });
    });
  }

  Block blockAt(const Index &number) const {
    Index perBatch = rowBlocks_ * columnBlocks_;
    Index batch = plan_.batch.empty() ? 0 : number / perBatch;
    Index within = perBatch.is(1) ? 0 : number - batch * perBatch;
    // A thread takes neighbouring blocks, which then share its rows or its panels.
    bool rowsOutside = isPrepacked() && !splitsByColumns();
    const Index &innerCount = rowsOutside ? columnBlocks_ : rowBlocks_;
    Index outer = innerCount.sameAs(perBatch) ? 0 : within / innerCount;
    Index inner = innerCount.is(1) ? 0 : within - outer * innerCount;
    const Index &rowBlock = rowsOutside ? outer : inner;
    const Index &columnBlock = rowsOutside ? inner : outer;

    Index firstPanel = columnBlock * panels_ / columnBlocks_;
    Block block;
    block.panelCount = columnBlocks_.sameAs(panels_)
                           ? 1
                           : (columnBlock + 1) * panels_ / columnBlocks_ - firstPanel;
    block.rowBegin = rowBlock * tiles_ / rowBlocks_ * plan_.tileRows;
    block.rowEnd = min((rowBlock + 1) * tiles_ / rowBlocks_ * plan_.tileRows, rows_);
    Index firstColumn = firstPanel * width_;
    Index columns = block.panelCount * width_;
    if (!hasWholePanels())
      columns = min(columns, nest_.extents[plan_.column] - firstColumn);
    block.nest = nest_.at(plan_.batch, batch).slice(plan_.column, firstColumn, columns);
    block.prepacked = prepacked_ + (batch * panels_ + firstPanel) * plan_.panelSize(nest_);
    return block;
  }

  int64_t leftPanelWidth() const { return plan_.stripTiles * plan_.tileRows; }

  /// An odd number of cache lines, so that the rows fall on different sets.
  Index shiftedRowSize() const {
    return roundUp(slabDepth_ * innerDepth_, 2 * kCacheLineBytes) + kCacheLineBytes;
  }

  /// Copies the rows of the tile at `top`, and makes `walk` step through the copies.
  SmallVector<Pointer> shiftRows(LoopNest &walk, const Index &top) {
    LoopNest copy = walk;
    SmallVector<Index> strides = denseStrides(plan_.inWholeGroups(walk), plan_.depth, 1);
    copy.accesses[Tile::kRight] = {rooms_.left, strides};
    emit_.loop(0, plan_.tileRows, 1, [&](const Index &i) {
      LoopNest row = copy.at(plan_.rows, min(top + i, rows_ - 1));
      forEachPoint(emit_, row, ArrayRef(plan_.depth).drop_back(), [&](const LoopNest &run) {
        Pointer to = run.accesses[Tile::kRight].start + i * shiftedRowSize();
        emit_.vectorLoop(0, run.extents[plan_.depth.back()], plan_.lanes * plan_.group(), {},
                         [&](const Index &k, const Lanes &lanes, const Values &) {
                           Value bytes = load(emit_, run.accesses[Tile::kLeft].start + k, lanes);
                           store(emit_, DotProduct::shift(emit_, bytes), to + k, lanes);
                           return Values();
                         });
      });
    });
    walk.accesses[Tile::kLeft].strides = strides;
    return llvm::map_to_vector(llvm::seq(plan_.tileRows), [&](int64_t i) {
      return resolved(emit_, rooms_.left + shiftedRowSize() * i);
    });
  }

  SmallVector<Pointer> rowsAt(const LoopNest &walk, const Index &top) {
    bool wholeTiles = plan_.packsLeft || (tiles_ * plan_.tileRows).sameAs(rows_);
    return llvm::map_to_vector(llvm::seq(plan_.tileRows), [&](int64_t i) {
      Index row = wholeTiles || i == 0 ? top + i : min(top + i, rows_ - 1);
      return resolved(emit_, walk.at(plan_.rows, row).accesses[Tile::kLeft].start);
    });
  }

  Slab prepareSlab(const Block &block, const Index &number) {
    unsigned outer = plan_.depth.front();
    Index begin = number * slabDepth_;
    bool even = (slabs_ * slabDepth_).sameAs(nest_.extents[outer]);
    LoopNest nest = block.nest.slice(
        outer, begin, even ? slabDepth_ : min(slabDepth_, nest_.extents[outer] - begin));
    Slab slab{number,
              {nest.extents, nest.reduces, {nest.accesses[plan_.left], nest.accesses[plan_.right]}},
              nest.stride(plan_.right, plan_.column) * width_,
              0};
    if (plan_.source == RightSource::InPlace)
      return slab;

    Index skipped = begin * innerDepth_ * width_;
    Panels panels{block.prepacked + skipped, width_, plan_.panelSize(nest_), plan_.group()};
    if (!isPrepacked()) {
      panels = {rooms_.right, width_, slabPanelSize_, plan_.group()};
      emitPacking(emit_, nest, plan_.right, plan_.depth, plan_.column, panels);
    }
    Access &right = slab.walk.accesses[Tile::kRight];
    right = {panels.start, denseStrides(plan_.inWholeGroups(nest), plan_.depth, width_)};
    right.strides[plan_.column] = 1;
    slab.panelStride = panels.stride;
    if (plan_.prefetches)
      slab.toNext = emit_.selectLess(number, slabs_ - 1, slabDepth_ * innerDepth_ * width_,
                                     block.panelCount * panels.stride - skipped);
    return slab;
  }

  void emitSlab(const Block &block, const Index &number) {
    Slab slab = prepareSlab(block, number);
    if (hasExcess())
      emit_.loop(0, block.panelCount, 1, [&](const Index &panel) {
        Values sums = accumulateTile(emit_, formula_, plan_,
                                     tileOf(block, slab, panel, Pointer{{}, typeOf(plan_.left), 0}),
                                     Values(plan_.tileVectors, identity()));
        for (int64_t i = 0; i < plan_.tileVectors; ++i)
          store(emit_, sums[i], rooms_.excess + (panel * width_ + i * plan_.lanes), plan_.lanes);
      });
    emit_.loop(block.rowBegin, block.rowEnd, leftPanelWidth(), [&](const Index &first) {
      Index end = min(first + leftPanelWidth(), block.rowEnd);
      Pointer sums =
          rooms_.sums + emit_.selectLess(1, slabs_, first - block.rowBegin, 0) * sumsStride();
      emitStrip(block, slab, first, end, sums);
      if (!plan_.finishesInRegisters)
        emit_.ifLess(slabs_ - 2, number,
                     [&] { resultsOf(block).finishStrip(first, end, sums, sumsStride()); });
    });
  }

  void emitStrip(const Block &block, Slab slab, const Index &first, const Index &end,
                 const Pointer &sums) {
    if (plan_.packsLeft) {
      emitPacking(emit_, slab.walk.slice(plan_.rows[0], first, end - first), Tile::kLeft,
                  plan_.depth, plan_.rows[0], {rooms_.left, leftPanelWidth(), 0});
      Access &left = slab.walk.accesses[Tile::kLeft];
      left = {rooms_.left + first * -1, denseStrides(slab.walk, plan_.depth, leftPanelWidth())};
      left.strides[plan_.rows[0]] = 1;
    }
    Index stripEnd = plan_.stripTiles == 1 ? first + 1 : end;
    emit_.loop(first, stripEnd, plan_.tileRows, [&](const Index &top) {
      SmallVector<Pointer> rows =
          plan_.shiftsRowsFirst ? shiftRows(slab.walk, top) : rowsAt(slab.walk, top);
      emit_.loop(0, block.panelCount, 1, [&](const Index &panel) {
        Tile tile = tileOf(block, slab, panel, rows);
        if (plan_.prefetches)
          addPrefetching(tile, slab, (top - block.rowBegin) / plan_.tileRows);
        Index column = panel * width_;
        if (plan_.prefetchesResults)
          resultsOf(block).prefetch(first, top, column);
        Pointer room = sums + ((top - first) * sumsStride() + column);
        withBestSize(tile, rows_ - top, block.nest.extents[plan_.column] - column,
                     [&](const Tile &fitted) {
                       Values values = accumulateTile(emit_, formula_, plan_, fitted,
                                                      startOf(fitted, slab, room, column));
                       if (plan_.finishesInRegisters)
                         return resultsOf(block).finishTile(top, column, values, fitted.vectors);
                       for (auto [i, value] : llvm::enumerate(values))
                         store(emit_, value, placeOf(fitted, room, i), plan_.lanes);
                     });
      });
    });
  }

  ContractionResults resultsOf(const Block &block) const {
    return {emit_, formula_, plan_, block.nest};
  }

  /// Runs `body` with the smallest of the plan's tiles that covers what is left.
  void withBestSize(const Tile &whole, const Index &rowsLeft, const Index &columnsLeft,
                    function_ref<void(const Tile &)> body) {
    auto either = [&](bool exists, const Index &left, int64_t covered, const Tile &smaller,
                      function_ref<void()> otherwise) {
      exists ? emit_.ifLess(covered, left, otherwise, [&] { body(smaller); }) : otherwise();
    };
    Tile low = whole, narrow = whole;
    low.rows.truncate(plan_.lowRows);
    narrow.vectors = plan_.narrowVectors;
    either(plan_.narrowVectors > 0, columnsLeft, plan_.narrowVectors * plan_.lanes, narrow,
           [&] { either(plan_.lowRows > 0, rowsLeft, plan_.lowRows, low, [&] { body(whole); }); });
  }

  Tile tileOf(const Block &block, const Slab &slab, const Index &panel, ArrayRef<Pointer> rows) {
    Tile tile{slab.walk, SmallVector<Pointer>(rows), plan_.tileVectors, width_};
    tile.steps.accesses[Tile::kLeft].start.offset = 0;
    Pointer &right = tile.steps.accesses[Tile::kRight].start;
    right = resolved(emit_, right + panel * slab.panelStride);
    if (plan_.source == RightSource::InPlace && !hasWholePanels())
      tile.columns = panels_.is(1) ? nest_.extents[plan_.column]
                                   : block.nest.extents[plan_.column] - panel * width_;
    return tile;
  }

  /// Each of a block's first tiles fetches its share of the panel that will replace this one.
  void addPrefetching(Tile &tile, const Slab &slab, const Index &position) {
    auto sharers = static_cast<int64_t>(
        std::min(blockTiles_.estimate(), static_cast<double>(kPrefetchingTiles)));
    int64_t lineElements = kCacheLineBytes / rightBytes() / plan_.group();
    int64_t perStep = std::min(llvm::divideCeilSigned(width_, sharers), lineElements);
    LoopNest padded = plan_.inWholeGroups(tile.steps);
    Index share = padded.volume(plan_.depth) * perStep;
    Index turn = min(position, llvm::divideCeilSigned(width_, perStep) - 1);
    Pointer start = tile.steps.accesses[Tile::kRight].start + (slab.toNext + turn * share);
    tile.steps.accesses.push_back(
        {resolved(emit_, start), denseStrides(padded, plan_.depth, perStep)});
  }

  Value identity() const { return formula_.combiners()[0].identity(emit_, plan_.lanes); }

  Pointer placeOf(const Tile &tile, const Pointer &sums, size_t number) const {
    auto i = static_cast<int64_t>(number);
    return sums + (sumsStride() * (i / tile.vectors) + i % tile.vectors * plan_.lanes);
  }

  /// The sums before the tile's first step.
  Values startOf(const Tile &tile, const Slab &slab, const Pointer &sums, const Index &column) {
    size_t registers = tile.rows.size() * tile.vectors;
    Values values = emit_.chooseLess(
        0, slab.number,
        [&] {
          return llvm::map_to_vector<4>(llvm::seq(registers), [&](size_t i) {
            return load(emit_, placeOf(tile, sums, i), plan_.lanes);
          });
        },
        [&] { return Values(registers, identity()); });
    for (size_t i = 0; hasExcess() && i < registers; ++i) {
      Pointer excess = placeOf(tile, rooms_.excess + column, i % tile.vectors);
      values[i] = arith::SubIOp::create(emit_, values[i], load(emit_, excess, plan_.lanes));
    }
    return values;
  }

  Emitter &emit_;
  const Formula &formula_;
  const ContractionPlan &plan_;
  const LoopNest &nest_;
  Pointer prepacked_;
  Threading threading_;
  int64_t width_;
  Index rows_, tiles_, panels_, innerDepth_;
  Index slabs_, slabDepth_, slabPanelSize_;
  Index blockPanels_, blockTiles_, stripRows_;
  Index rowBlocks_, columnBlocks_;
  Rooms rooms_;
};

} // namespace

void emitContraction(Emitter &emit, const Formula &formula, const ContractionPlan &plan,
                     const Pointer &prepacked, Threading threading) {
  ContractionEmitter(emit, formula, plan, prepacked, threading).emit();
}

} // namespace rt::codegen::cpu
