#include "compiler/gpu/tile_plan.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace rt::codegen::grid {
namespace {

constexpr int64_t kMostTileThreads = 256;
constexpr int64_t kLargestSide = 128;
/// Smaller tiles load too much for what they compute. Idle cores get parts of the depth instead.
constexpr int64_t kSmallestFullSide = 64;
constexpr int64_t kSlabLineBytes = 64;
constexpr int64_t kMostDepthRepeats = 4;
/// For addresses and counters.
constexpr int64_t kSpareRegisters = 24;
/// For the tables of offsets.
constexpr int64_t kSpareBytes = int64_t{4} << 10;

/// The least power of two that covers `count`, within the bounds.
int64_t covering(double count, int64_t least, int64_t most) {
  int64_t size = least;
  while (size < most && static_cast<double>(size) < count)
    size *= 2;
  return size;
}

double tilesIn(double count, int64_t size) { return std::ceil(count / static_cast<double>(size)); }

/// Half the size is better if it leaves out a quarter of the work.
int64_t sideFor(double count, int64_t least) {
  const int64_t side = covering(count, least, kLargestSide);
  const bool isWasteful = 4 * tilesIn(count, side / 2) <= 6 * tilesIn(count, side);
  return side > kSmallestFullSide && isWasteful ? side / 2 : side;
}

int64_t wordsIn(int64_t count, int64_t bytes) { return (count * bytes + 3) / 4; }

/// For what a thread has fetched of the next slab, and the 64-bit addresses.
int64_t copyRegisters(const SlabLayout &slab) {
  return placeCount(slab.copier(slab.copyRun)) *
         (wordsIn(slab.copyRun, slab.operand.elementBytes) + 2);
}

int64_t fragmentRegisters(const TileLayout &tile, const Layout &reader, const SlabLayout &slab) {
  const bool isPacked = tile.instruction.element.has_value() &&
                        tile.instruction.element != device::MatrixElement::F32;
  const int64_t bytes = slab.operand.elementBytes;
  return wordsIn(placeCount(reader), isPacked ? bytes : std::max<int64_t>(bytes, 4));
}

int64_t outerRunOf(const OperandShape &operand) {
  return operand.depthIsInner ? 1 : operand.sharedRun;
}

/// As many instructions deep as one wide read of a slab serves.
int64_t chunkDepth(const Instruction &instruction, const OperandShape &left,
                   const OperandShape &right, int64_t slabDepth) {
  const device::MatrixUnit &unit = instruction.unit;
  const auto heldBy = [](const Layout &layout, int64_t Step::*axis) {
    return int64_t{1} << llvm::count_if(layout.placeBits, std::mem_fn(axis));
  };
  const int64_t held = std::min(heldBy(unit.a, &Step::column), heldBy(unit.b, &Step::row));
  const int64_t run =
      std::max(left.depthIsInner ? left.sharedRun : 1, right.depthIsInner ? right.sharedRun : 1);
  return std::min(slabDepth, unit.depth * std::clamp<int64_t>(run / held, 1, kMostDepthRepeats));
}

/// Gives each subgroup a part that is about square.
void shareAmongSubgroups(TileShape &shape, const device::MatrixUnit &unit, int64_t subgroups) {
  for (; subgroups > 1; subgroups /= 2) {
    const int64_t rows = shape.rows / shape.rowGroups, columns = shape.columns / shape.columnGroups;
    if (columns > unit.columns && (columns >= rows || rows == unit.rows))
      shape.columnGroups *= 2;
    else if (rows > unit.rows)
      shape.rowGroups *= 2;
  }
}

bool halveLargerSide(TileShape &shape, int64_t leastRows, int64_t leastColumns) {
  if (shape.rows > leastRows && (shape.rows >= shape.columns || shape.columns <= leastColumns))
    shape.rows /= 2;
  else if (shape.columns > leastColumns)
    shape.columns /= 2;
  else
    return false;
  return true;
}

ContractionTiles layOutContraction(const ContractionRequest &request,
                                   const Instruction &instruction, TileShape shape,
                                   int64_t slabDepth) {
  shareAmongSubgroups(shape, instruction.unit, kMostTileThreads / request.subgroupSize);
  const TileLayout product(instruction, shape);
  return {product,
          {request.left, shape.rows, slabDepth, product.left},
          {request.right, shape.columns, slabDepth, product.right}};
}

int64_t registersFor(const ContractionRequest &request, const ContractionTiles &tiles) {
  const TileLayout &product = tiles.product;
  int64_t sums = placeCount(product.sums);
  if (request.sumsOperands)
    sums += (product.rowRepeats + product.columnRepeats) * placeCount(product.instruction.unit.c);
  const int64_t fragments = fragmentRegisters(product, product.left, tiles.left) +
                            fragmentRegisters(product, product.right, tiles.right);
  // A matrix unit's chunks are unrolled, so the next is read while this one is multiplied.
  const bool overlaps = product.instruction.element && product.shape.depth < tiles.left.depth;
  return sums * wordsIn(1, request.sumBytes) + (overlaps ? 2 : 1) * fragments +
         copyRegisters(tiles.left) + copyRegisters(tiles.right) + kSpareRegisters;
}

/// Whether each lane has the sums of the rows that it would supply as a left operand.
bool feedsItself(const device::MatrixUnit &unit) {
  return llvm::all_of(llvm::zip_equal(unit.a.laneBits, unit.c.laneBits), [](auto steps) {
    auto [operand, sum] = steps;
    return operand.row == sum.row && (operand.column == 0 || sum.column != 0);
  });
}

Instruction attentionInstruction(const AttentionRequest &request) {
  if (request.unit)
    for (const Instruction &each : {*request.unit, request.unit->transposed()})
      if (feedsItself(each.unit))
        return each;
  // Each weight goes to all the lanes of its row, so those are few.
  return Instruction::plain(request.subgroupSize, /*columns=*/4);
}

struct AttentionSizes {
  int64_t subgroups, rowRepeats, keys, columns, slabDepth;
};

AttentionTiles layOutAttention(const AttentionRequest &request, const Instruction &instruction,
                               const AttentionSizes &sizes) {
  const int64_t rows = sizes.subgroups * sizes.rowRepeats * instruction.unit.rows;
  const int64_t chunk = chunkDepth(instruction, request.queries, request.keys, sizes.slabDepth);
  const TileLayout scores(
      instruction, {rows, sizes.keys, chunk, sizes.subgroups, 1, 1, outerRunOf(request.keys)});
  const TileLayout outputs(
      instruction,
      {rows, sizes.columns, sizes.keys, sizes.subgroups, 1, 1, outerRunOf(request.values)},
      stepsAlong(&Step::column, scores.sums.laneBits));
  return {scores,
          outputs,
          {request.queries, rows, sizes.slabDepth, scores.left},
          {request.keys, sizes.keys, sizes.slabDepth, scores.right},
          {request.values, sizes.columns, sizes.keys, outputs.right},
          request.isDepthKnown && request.depth > 0 &&
              request.depth <= static_cast<double>(sizes.slabDepth)};
}

int64_t registersFor(const AttentionRequest &request, const AttentionTiles &tiles) {
  const TileLayout &scores = tiles.scores, &outputs = tiles.outputs;
  // A score needs room for its mask and that one's address, and then for its weight.
  const int64_t sums = placeCount(outputs.sums) + 2 * placeCount(scores.sums);
  const int64_t fragments =
      std::max(fragmentRegisters(scores, scores.left, tiles.queries) +
                   fragmentRegisters(scores, scores.right, tiles.keys),
               2 * fragmentRegisters(outputs, outputs.right, tiles.values) / outputs.depthRepeats);
  return sums * wordsIn(1, request.sumBytes) + fragments + copyRegisters(tiles.keys) +
         copyRegisters(tiles.values) + (tiles.keepsQueries ? 0 : copyRegisters(tiles.queries)) +
         2 * kSpareRegisters;
}

} // namespace

ContractionTiles planContractionTiles(const ContractionRequest &request) {
  const Instruction instruction = request.unit.value_or(
      Instruction::plain(request.subgroupSize, request.subgroupSize < 32 ? 4 : 8));
  const device::MatrixUnit &unit = instruction.unit;
  TileShape shape{.rows = sideFor(request.rows, unit.rows),
                  .columns = sideFor(request.columns, unit.columns),
                  .rowRun = outerRunOf(request.left),
                  .columnRun = outerRunOf(request.right)};
  const auto leavesCoresIdle = [&] {
    return request.batch * tilesIn(request.rows, shape.rows) *
               tilesIn(request.columns, shape.columns) <
           static_cast<double>(request.limits.cores);
  };
  while (leavesCoresIdle() && halveLargerSide(shape, kSmallestFullSide, kSmallestFullSide)) {
  }

  const int64_t lineDepth =
      kSlabLineBytes / std::max(request.left.elementBytes, request.right.elementBytes);
  const bool isSmall = request.unit && shape.rows + shape.columns <= kLargestSide;
  int64_t slabDepth = covering(request.depth, unit.depth, isSmall ? 2 * lineDepth : lineDepth);
  shape.depth =
      request.stepsSingly ? 1 : chunkDepth(instruction, request.left, request.right, slabDepth);
  for (;;) {
    ContractionTiles tiles = layOutContraction(request, instruction, shape, slabDepth);
    const bool fitsMemory = tiles.slabBytes() + kSpareBytes <= request.limits.workgroupMemoryBytes;
    if (fitsMemory && registersFor(request, tiles) <= request.limits.registersPerThread)
      return tiles;
    const bool isLarge = std::max(shape.rows, shape.columns) > kSmallestFullSide;
    if (slabDepth > unit.depth &&
        (slabDepth > lineDepth || (!isLarge && 2 * slabDepth > lineDepth)))
      slabDepth /= 2;
    else if (fitsMemory && !isLarge && shape.depth > unit.depth)
      shape.depth /= 2;
    else if (!halveLargerSide(shape, unit.rows, unit.columns))
      return tiles;
    shape.depth = std::min(shape.depth, slabDepth);
  }
}

AttentionTiles planAttentionTiles(const AttentionRequest &request) {
  const Instruction instruction = attentionInstruction(request);
  const device::MatrixUnit &unit = instruction.unit;
  // The second product is unrolled, and a plain one takes an instruction for each term.
  const int64_t mostKeys = instruction.element ? 64 : 16;
  const int64_t leastKeys = std::max(unit.columns, unit.depth);
  const int64_t wholeDepth = 4 * kSlabLineBytes / std::min<int64_t>(request.keys.elementBytes, 4);
  const int64_t slicedDepth = std::max(unit.depth, kSlabLineBytes / request.keys.elementBytes);
  const bool isDepthWhole =
      request.isDepthKnown && request.depth <= static_cast<double>(wholeDepth);
  AttentionSizes sizes{
      1, 1, covering(request.keyCount, leastKeys, mostKeys),
      covering(request.columns, unit.columns, kLargestSide),
      covering(request.depth, unit.depth, isDepthWhole ? wholeDepth : slicedDepth)};
  // Four subgroups copy a slab, even if some have no queries.
  sizes.subgroups = covering(request.rows / static_cast<double>(unit.rows), 4,
                             kMostTileThreads / request.subgroupSize);
  const auto workgroupsOf = [&](int64_t rowsEach) {
    return request.batch * tilesIn(request.rows, sizes.subgroups * rowsEach);
  };
  const auto cores = static_cast<double>(request.limits.cores);
  if (sizes.subgroups * unit.rows < kLargestSide && workgroupsOf(2 * unit.rows) >= cores &&
      request.rows > static_cast<double>(sizes.subgroups * unit.rows))
    sizes.rowRepeats = 2;
  while (sizes.subgroups > 4 && sizes.subgroups * unit.rows > kSmallestFullSide &&
         workgroupsOf(unit.rows) < cores)
    sizes.subgroups /= 2;

  for (;;) {
    AttentionTiles tiles = layOutAttention(request, instruction, sizes);
    const bool fitsMemory = tiles.slabBytes() <= request.limits.workgroupMemoryBytes;
    if (fitsMemory && registersFor(request, tiles) <= request.limits.registersPerThread)
      return tiles;
    if (sizes.rowRepeats > 1)
      sizes.rowRepeats /= 2;
    else if (sizes.keys > leastKeys)
      sizes.keys /= 2;
    else if (!fitsMemory && sizes.subgroups > 4)
      sizes.subgroups /= 2;
    else if (!fitsMemory && sizes.slabDepth > unit.depth)
      sizes.slabDepth /= 2;
    else if (sizes.columns > std::max<int64_t>(unit.columns, 16))
      sizes.columns /= 2;
    else
      return tiles;
  }
}

} // namespace rt::codegen::grid
