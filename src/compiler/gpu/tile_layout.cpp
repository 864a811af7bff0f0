#include "compiler/gpu/tile_layout.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

#include <array>

namespace rt::codegen::grid {
namespace {

using llvm::ArrayRef;

constexpr int64_t kBanks = 32, kBankBytes = 4;
constexpr int64_t kMostPaddingBytes = 64;

/// `first`, twice that, and so on, below `end`.
Steps doublings(int64_t first, int64_t end) {
  Steps steps;
  for (int64_t step = first; step < end; step *= 2)
    steps.push_back(step);
  return steps;
}

Steps withoutZeros(Steps steps) {
  llvm::erase(steps, 0);
  return steps;
}

void appendRows(llvm::SmallVectorImpl<Step> &steps, ArrayRef<int64_t> rows) {
  for (int64_t row : rows)
    steps.push_back({row, 0});
}

void appendColumns(llvm::SmallVectorImpl<Step> &steps, ArrayRef<int64_t> columns) {
  for (int64_t column : columns)
    steps.push_back({0, column});
}

Layout turned(Layout layout) {
  for (Step &step : llvm::concat<Step>(layout.laneBits, layout.placeBits))
    std::swap(step.row, step.column);
  return layout;
}

/// A new order for the bits of an axis: `order[i]` is the step that becomes 2^i.
struct AxisOrder {
  /// Fills the positions that are empty or zero with the steps that are left, smallest first.
  AxisOrder(Steps wanted, int64_t size) : order(std::move(wanted)) {
    const Steps all = doublings(1, size);
    order.resize(all.size(), 0);
    for (int64_t step : all)
      if (!llvm::is_contained(order, step))
        *llvm::find(order, 0) = step;
  }

  int64_t operator()(int64_t step) const {
    return step == 0 ? 0 : int64_t{1} << (llvm::find(order, step) - order.begin());
  }

  Steps order;
};

/// `run` elements in a row for each lane, as far as it has that many.
AxisOrder outerOrder(const Layout &operand, int64_t size, int64_t run) {
  Steps own = withoutZeros(stepsAlong(&Step::row, operand.placeBits));
  own.truncate(std::min<size_t>(own.size(), llvm::Log2_64(run)));
  return {own, size};
}

/// First come the steps that stay within a lane in both operands.
AxisOrder depthOrder(const Layout &left, const Layout &right, int64_t size,
                     ArrayRef<int64_t> depthOfLanes) {
  Steps wanted;
  if (depthOfLanes.empty()) {
    const Steps ofRight = stepsAlong(&Step::column, right.placeBits);
    for (int64_t step : withoutZeros(stepsAlong(&Step::column, left.placeBits)))
      if (llvm::is_contained(ofRight, step))
        wanted.push_back(step);
  } else {
    wanted.resize(llvm::Log2_64(size), 0);
    for (auto [step, fixed] : llvm::zip(left.laneBits, depthOfLanes))
      if (step.column != 0)
        wanted[llvm::Log2_64(fixed)] = step.column;
  }
  return {wanted, size};
}

void reorder(Layout &layout, const AxisOrder &rows, const AxisOrder &columns) {
  for (Step &step : llvm::concat<Step>(layout.laneBits, layout.placeBits))
    step = {rows(step.row), columns(step.column)};
}

int64_t sumOfSteps(int64_t number, ArrayRef<int64_t> steps) {
  int64_t sum = 0;
  for (auto [bit, step] : llvm::enumerate(steps))
    sum += (number >> bit & 1) * step;
  return sum;
}

/// Several elements move only as whole words.
int64_t usableRun(int64_t run, int64_t elementBytes) { return run * elementBytes < 4 ? 1 : run; }

} // namespace

Step positionOf(int64_t number, ArrayRef<Step> steps) {
  return {sumOfSteps(number, stepsAlong(&Step::row, steps)),
          sumOfSteps(number, stepsAlong(&Step::column, steps))};
}

Steps stepsAlong(int64_t Step::*axis, ArrayRef<Step> steps) {
  return llvm::map_to_vector<8>(steps, [&](const Step &step) { return step.*axis; });
}

Layout dealOut(int64_t rows, int64_t columns, int64_t run, int64_t threads) {
  Layout layout;
  appendColumns(layout.laneBits, doublings(run, columns));
  appendRows(layout.laneBits, doublings(1, rows));
  const size_t threadBits = llvm::Log2_64(threads);
  if (layout.laneBits.size() > threadBits)
    llvm::append_range(layout.placeBits, ArrayRef(layout.laneBits).drop_front(threadBits));
  layout.laneBits.resize(threadBits);
  return layout;
}

Instruction Instruction::plain(int64_t lanes, int64_t columns) {
  const int64_t rows = lanes / columns;
  Instruction plain;
  plain.unit = {rows, columns, 1, {}, {}, dealOut(rows, columns, 1, lanes), true};
  appendRows(plain.unit.a.laneBits, stepsAlong(&Step::row, plain.unit.c.laneBits));
  appendColumns(plain.unit.b.laneBits, stepsAlong(&Step::column, plain.unit.c.laneBits));
  return plain;
}

Instruction Instruction::transposed() const {
  return {{unit.columns, unit.rows, unit.depth, turned(unit.b), turned(unit.a), turned(unit.c),
           unit.isVerified},
          element,
          !isTransposed};
}

TileLayout::TileLayout(const Instruction &instruction, const TileShape &shape,
                       ArrayRef<int64_t> depthOfLanes)
    : instruction(instruction), shape(shape),
      rowRepeats(shape.rows / shape.rowGroups / instruction.unit.rows),
      columnRepeats(shape.columns / shape.columnGroups / instruction.unit.columns),
      depthRepeats(shape.depth / instruction.unit.depth), left(instruction.unit.a),
      right(turned(instruction.unit.b)), sums(instruction.unit.c) {
  const device::MatrixUnit &unit = instruction.unit;
  const int64_t ownRows = unit.rows * rowRepeats, ownColumns = unit.columns * columnRepeats;
  appendRows(left.placeBits, doublings(unit.rows, ownRows));
  appendRows(right.placeBits, doublings(unit.columns, ownColumns));
  for (Layout *operand : {&left, &right})
    appendColumns(operand->placeBits, doublings(unit.depth, shape.depth));
  appendRows(sums.placeBits, doublings(unit.rows, ownRows));
  appendColumns(sums.placeBits, doublings(unit.columns, ownColumns));

  appendColumns(sums.laneBits, doublings(ownColumns, shape.columns));
  appendRows(sums.laneBits, doublings(ownRows, shape.rows));
  for (const Step &group : ArrayRef(sums.laneBits).drop_front(unit.c.laneBits.size())) {
    left.laneBits.push_back({group.row, 0});
    right.laneBits.push_back({group.column, 0});
  }

  const AxisOrder rows = outerOrder(left, shape.rows, shape.rowRun);
  const AxisOrder columns = outerOrder(right, shape.columns, shape.columnRun);
  const AxisOrder depths = depthOrder(left, right, shape.depth, depthOfLanes);
  reorder(left, rows, depths);
  reorder(right, columns, depths);
  reorder(sums, rows, columns);
}

int64_t bankTurns(ArrayRef<int64_t> laneOffsets, int64_t elementBytes, int64_t run) {
  const int64_t words = llvm::divideCeil(run * elementBytes, kBankBytes);
  llvm::SmallDenseSet<int64_t, 64> seen;
  std::array<int64_t, kBanks> turns{};
  // Wide accesses are served a few lanes at a time.
  for (int64_t lane = 0; lane < kBanks / words; ++lane) {
    const int64_t first = sumOfSteps(lane, laneOffsets) * elementBytes / kBankBytes;
    for (int64_t word = first; word < first + words; ++word)
      turns[word % kBanks] += seen.insert(word).second;
  }
  return *llvm::max_element(turns);
}

SlabLayout::SlabLayout(const OperandShape &operand, int64_t outer, int64_t depth,
                       const Layout &reader)
    : operand(operand), outer(outer), depth(depth), threads(int64_t{1} << reader.laneBits.size()) {
  const auto innerAxis = operand.depthIsInner ? &Step::column : &Step::row;
  const auto lineAxis = operand.depthIsInner ? &Step::row : &Step::column;
  const int64_t length = Step{outer, depth}.*innerAxis, lines = Step{outer, depth}.*lineAxis;
  const int64_t share = std::max(outer * depth / threads, 4 / operand.elementBytes);
  copyRun = usableRun(std::min({operand.deviceRun, length, std::max<int64_t>(share, 1)}),
                      operand.elementBytes);
  const Steps own = stepsAlong(innerAxis, reader.placeBits);
  for (readRun = 1; readRun < operand.sharedRun && llvm::is_contained(own, readRun);)
    readRun *= 2;
  readRun = usableRun(readRun, operand.elementBytes);

  // The lines that neighbouring lanes read lie next to each other.
  const AxisOrder order(withoutZeros(stepsAlong(lineAxis, reader.laneBits)), lines);
  const Layout writer = copier(copyRun);
  const auto turnsWith = [&](int64_t stride) {
    lineOffsets = llvm::map_to_vector<8>(doublings(1, lines),
                                         [&](int64_t line) { return order(line) * stride; });
    return 2 * bankTurns(offsetsOf(reader.laneBits), operand.elementBytes, readRun) +
           bankTurns(offsetsOf(writer.laneBits), operand.elementBytes, copyRun);
  };
  const int64_t grain = std::max(copyRun, readRun);
  const int64_t mostPadding = std::min(kMostPaddingBytes / operand.elementBytes, length / 2);
  int64_t best = length;
  for (int64_t padding = grain; padding <= mostPadding; padding += grain)
    if (turnsWith(length + padding) < turnsWith(best))
      best = length + padding;
  turnsWith(best);
  bytes = llvm::alignTo(lines * best * operand.elementBytes, kWidestAccessBytes);
}

int64_t SlabLayout::offsetOf(const Step &position) const {
  return operand.depthIsInner ? sumOfSteps(position.row, lineOffsets) + position.column
                              : sumOfSteps(position.column, lineOffsets) + position.row;
}

Steps SlabLayout::offsetsOf(ArrayRef<Step> steps) const {
  return llvm::map_to_vector<8>(steps, [&](const Step &step) { return offsetOf(step); });
}

Layout SlabLayout::copier(int64_t run) const {
  return operand.depthIsInner ? dealOut(outer, depth, run, threads)
                              : turned(dealOut(depth, outer, run, threads));
}

} // namespace rt::codegen::grid
