// A workgroup computes a tile of the results. While it multiplies one slab of each operand from
// workgroup memory, the next is on its way from device memory. A convolution is the same product,
// with axes of several loops. If the tiles are too few to fill the GPU, the depth is split too, and
// a second launch merges the parts in order.

#include "compiler/codegen/memory_ops.h"
#include "compiler/gpu/byte_offsets.h"
#include "compiler/gpu/kernels.h"
#include "compiler/gpu/slab.h"
#include "compiler/gpu/tile_product.h"
#include "compiler/gpu/tile_results.h"
#include "compiler/graph/products.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

constexpr int64_t kLeastSlabsInPart = 8;
/// Workgroups that run at the same time then share more of both operands in the cache.
constexpr int64_t kTileRowsInBand = 8;

/// An operand, and the loops that only it moves along: the rows, or the columns.
struct Side {
  unsigned access = 0;
  Loops loops;
  Index count;
  /// Its `operand` is null unless the formula sums products.
  graph::ProductFactor factor;
};

/// The formula as `batch` products of matrices.
struct Product {
  Product(const Formula &formula, linalg::GenericOp root) : nest(formula.nest()) {
    rows.access = formula.inputs()[0];
    columns.access = formula.inputs()[1];
    if (auto factors = graph::factorsOf(root))
      for (const graph::ProductFactor &factor : *factors)
        (formula.accessOf(*factor.operand) == rows.access ? rows : columns).factor = factor;
    Loops outputs = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), formula.mainOutput()));
    // Neighbouring threads store neighbouring columns, so those should be neighbours in the result.
    if (!outputs.empty() && nest.stride(columns.access, outputs.back()).is(0))
      std::swap(rows, columns);
    for (unsigned loop : outputs)
      (nest.stride(columns.access, loop).is(0) ? rows.loops
       : nest.stride(rows.access, loop).is(0)  ? columns.loops
                                               : batch)
          .push_back(loop);
    depth = nest.merge(nest.inMemoryOrder(nest.reductionLoops(), formula.largestInput(nest)));
    for (Side *side : {&rows, &columns})
      side->count = nest.volume(side->loops);
  }

  bool sumsProducts() const { return rows.factor.operand && columns.factor.operand; }
  bool hasZeroPoints() const { return rows.factor.hasZeroPoint || columns.factor.hasZeroPoint; }
  Operand operandOf(const Side &side, const LoopNest &part) const {
    return {part, side.access, side.loops, depth};
  }

  LoopNest nest;
  Side rows, columns;
  Loops batch, depth;
};

ContractionRequest requestFor(const Formula &formula, const Product &product,
                              const Machine &machine) {
  const Operand left = product.operandOf(product.rows, product.nest);
  const Operand right = product.operandOf(product.columns, product.nest);
  ContractionRequest request{
      machine.request({left.element(), right.element()}, formula.accumulatorTypes().front()),
      left.shapeOn(machine, /*guessesDepth=*/true), right.shapeOn(machine, /*guessesDepth=*/false)};
  request.batch = product.nest.volume(product.batch).estimate();
  request.rows = plannedSize(product.rows.count);
  request.columns = plannedSize(product.columns.count);
  request.depth = plannedSize(product.nest.volume(product.depth));
  if (!product.sumsProducts())
    request.unit.reset();
  // Only zeros that are multiplied as they are can fill up the last slab.
  request.stepsSingly = !request.unit && (!product.sumsProducts() || product.hasZeroPoints());
  request.sumsOperands = request.unit && (ByteOffsets::isNeededFor(product.rows.factor) ||
                                          ByteOffsets::isNeededFor(product.columns.factor));
  return request;
}

class ContractionEmitter {
public:
  ContractionEmitter(Emitter &emit, const Formula &formula, const Product &product,
                     const Machine &machine)
      : emit_(emit), formula_(formula), product_(product), machine_(machine),
        request_(requestFor(formula, product, machine)), tiles_(planContractionTiles(request_)),
        sumType_(formula.accumulatorTypes().front()), depth_(product.nest.volume(product.depth)),
        batch_(product.nest.volume(product.batch)),
        tilesDown_(ceilDiv(product.rows.count, tiles_.product.shape.rows)),
        tilesAcross_(ceilDiv(product.columns.count, tiles_.product.shape.columns)) {}

  void emit() {
    Index tiles = batch_ * tilesDown_ * tilesAcross_;
    Index parts = max(
        min(machine_.limits().cores / tiles, depth_ / (tiles_.left.depth * kLeastSlabsInPart)), 1);
    if (parts.is(1))
      return launchTiles(parts, {});
    Index outputs = batch_ * product_.rows.count * product_.columns.count;
    emit_.withScratch(sumType_, emit_.selectLess(1, parts, parts * outputs, 1),
                      [&](const Pointer &partials) {
                        launchTiles(parts, partials);
                        emit_.ifLess(1, parts, [&] { launchMerge(parts, outputs, partials); });
                      });
  }

private:
  TileBounds boundsOf(const Index &tile) const {
    Index row = tile / tilesAcross_, column = tile % tilesAcross_;
    if (plannedSize(tilesAcross_) > kTileRowsInBand && !tilesDown_.is(1)) {
      Index top = row / kTileRowsInBand * kTileRowsInBand;
      Index height = min(tilesDown_ - top, kTileRowsInBand);
      Index within = tile - top * tilesAcross_;
      column = within / height;
      row = top + (within - column * height);
    }
    return {row * tiles_.product.shape.rows, column * tiles_.product.shape.columns,
            product_.rows.count, product_.columns.count};
  }

  void launchTiles(const Index &parts, const Pointer &partials) {
    Index tiles = tilesDown_ * tilesAcross_;
    Index length = parts.is(1) ? depth_ : roundUp(ceilDiv(depth_, parts), tiles_.left.depth);
    const TileResults results(tiles_.product, sumType_, tiles_.slabBytes());
    const auto emitWorkgroup = [&](Workgroup &workgroup, const Index &number) {
      Index matrix = (parts * batch_).is(1) ? 0 : number / tiles;
      Index part = parts.is(1) ? 0 : matrix / batch_;
      const LoopNest nest = product_.nest.at(product_.batch, matrix - part * batch_);
      const TileBounds bounds = boundsOf(number - matrix * tiles);
      Pointer memory = workgroup.shareBytes(std::max(tiles_.slabBytes(), results.bytes()));
      Index begin = part * length;
      Values sums = sumTile(workgroup, memory, nest, bounds, begin, min(begin + length, depth_));

      const ResultSink whole =
          ResultSink::finishing(formula_, nest, product_.rows.loops, product_.columns.loops);
      Pointer own = partials + matrix * bounds.rows * bounds.columns;
      results.emit(emit_, workgroup, memory, sums, bounds,
                   whole.unlessSplit(emit_, parts, own, bounds.columns));
    };
    Workgroup::launchOnce(emit_, parts * batch_ * tiles, tiles_.product.threads(), emitWorkgroup);
  }

  void launchMerge(const Index &parts, const Index &outputs, const Pointer &partials) {
    const auto loops = llvm::to_vector(
        llvm::concat<const unsigned>(product_.batch, product_.rows.loops, product_.columns.loops));
    Workgroup::launchEach(emit_, outputs, [&](const Index &output) {
      Values total = emit_.loop(
          0, parts, 1, formula_.identities(1), [&](const Index &part, const Values &sum) {
            return formula_.merge(sum, load(emit_, partials + (part * outputs + output)));
          });
      formula_.mergeAndFinish(product_.nest.at(loops, output), total);
    });
  }

  Value multiplyAdd(Value left, Value right, Value sum) const {
    Point point(product_.nest);
    point.values[product_.rows.access] = left;
    point.values[product_.columns.access] = right;
    return formula_.step(std::move(point), {sum}).front();
  }

  std::optional<uint64_t> paddingOf(const Side &side, Type element) const {
    if (request_.stepsSingly)
      return std::nullopt;
    if (request_.sumsOperands)
      return ByteOffsets::paddingFor(side.factor);
    // Adding -0 * 0 changes no sum, not even in the sign of a zero.
    const bool isNegative = isa<FloatType>(element) && &side == &product_.rows;
    return isNegative ? uint64_t{1} << (element.getIntOrFloatBitWidth() - 1) : 0;
  }

  /// One operand on its way through two slabs, which take turns.
  struct Feed {
    bool hasTables() const { return outer.table.base || tables.base; }
    SlabCopier::Window tableFor(const Index &first) const {
      return {first, tables.base ? tables + first / layout.depth % 2 * layout.depth : tables};
    }
    SlabCopier::Corner cornerAt(const Index &first) const { return {outer, tableFor(first)}; }
    Pointer roomFor(const Index &first) const {
      return rooms + first / layout.depth % 2 * (layout.bytes / layout.operand.elementBytes);
    }

    const SlabLayout &layout;
    SlabCopier copier;
    Pointer rooms;
    SlabCopier::Window outer;
    Pointer tables;
  };

  Feed makeFeed(Workgroup &workgroup, const Pointer &memory, const LoopNest &nest, const Side &side,
                const Index &firstOuter) {
    const bool isLeft = &side == &product_.rows;
    const SlabLayout &layout = isLeft ? tiles_.left : tiles_.right;
    const Operand operand = product_.operandOf(side, nest);
    SlabCopier copier(emit_, workgroup, machine_, operand, layout,
                      paddingOf(side, operand.element()));
    Pointer rooms = workgroup.partOf(memory, isLeft ? 0 : 2 * tiles_.left.bytes, 2 * layout.bytes,
                                     operand.element());
    return {
        layout, copier, rooms, {firstOuter, copier.makeOuterTable()}, copier.makeDepthTables(2)};
  }

  /// Multiplies the slabs from `begin` to `end` of the depth.
  Values sumSlabs(Workgroup &workgroup, const Feed &left, const Feed &right, const Index &begin,
                  const Index &end, const Values &start, FragmentStep step) {
    for (const Feed *feed : {&left, &right}) {
      feed->copier.fillOuterTable(feed->outer);
      feed->copier.fillDepthTable(feed->tableFor(begin));
    }
    if (left.hasTables() || right.hasTables())
      workgroup.barrier();
    const auto fetch = [&](const Feed &feed, const Index &slab) {
      return feed.copier.fetch(feed.cornerAt(slab), end - slab);
    };
    const auto takeSlab = [&](const Index &slab, ArrayRef<Values> carried) -> Groups {
      Index next = slab + tiles_.left.depth;
      for (auto [feed, runs] : llvm::zip(std::array{&left, &right}, carried)) {
        feed->copier.commit(runs, feed->cornerAt(slab), feed->roomFor(slab));
        feed->copier.fillDepthTable(feed->tableFor(next));
      }
      workgroup.barrier();
      Index steps = request_.stepsSingly ? min(tiles_.left.depth, end - slab) : tiles_.left.depth;
      return {fetch(left, next), fetch(right, next),
              multiplySlabs(emit_, workgroup, tiles_.product, {tiles_.left, left.roomFor(slab)},
                            {tiles_.right, right.roomFor(slab)}, steps, carried.back(), step)};
    };
    return loopCarrying(emit_, begin, end, tiles_.left.depth,
                        {fetch(left, begin), fetch(right, begin), start}, takeSlab)
        .back();
  }

  Values sumTile(Workgroup &workgroup, const Pointer &memory, const LoopNest &nest,
                 const TileBounds &bounds, const Index &begin, const Index &end) {
    const Feed left = makeFeed(workgroup, memory, nest, product_.rows, bounds.firstRow);
    const Feed right = makeFeed(workgroup, memory, nest, product_.columns, bounds.firstColumn);
    const TileLayout &tile = tiles_.product;
    const auto plain = [&](Value a, Value b, Value sum) { return multiplyAdd(a, b, sum); };
    if (tile.instruction.element == device::MatrixElement::I8) {
      const ByteOffsets bytes(emit_, tile, product_.rows.factor, product_.columns.factor);
      Values sums = sumSlabs(workgroup, left, right, begin, end, bytes.start(),
                             [&](Fragments lefts, Fragments rights, Values &current) {
                               bytes.multiply(std::move(lefts), std::move(rights), current);
                             });
      return bytes.finish(sums, max(end - begin, 0), sumType_, plain);
    }
    const Values start(placeCount(tile.sums), formula_.identities(1).front());
    return sumSlabs(workgroup, left, right, begin, end, start,
                    [&](const Fragments &lefts, const Fragments &rights, Values &current) {
                      multiplyFragments(emit_, tile.instruction, lefts, rights, current, plain);
                    });
  }

  Emitter &emit_;
  const Formula &formula_;
  const Product &product_;
  const Machine &machine_;
  ContractionRequest request_;
  ContractionTiles tiles_;
  Type sumType_;
  Index depth_, batch_, tilesDown_, tilesAcross_;
};

} // namespace

bool emitContraction(const KernelBody &body) {
  const Formula &formula = body.parts.front();
  if (!formula.isProduct())
    return false;
  linalg::GenericOp root = body.kernel.parts.front().root();
  const Product product(formula, root);
  if (product.rows.loops.empty() || product.columns.loops.empty())
    return false;
  const Machine machine(root);
  ContractionEmitter(body.emit, formula, product, machine).emit();
  return true;
}

} // namespace rt::codegen::grid
