#include "compiler/cpu/contraction_plan.h"

#include <cmath>

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

// The cost model's machine: two multiply-adds and two loads a cycle, and a latency of four.
constexpr double kOpsPerCycle = 2;
constexpr double kLatency = 4;
/// Each row of a tile has its address in a general register.
constexpr int64_t kMaxTileRows = 8;
constexpr int64_t kMaxTileVectors = 4;

// Cycles to move one element.
constexpr double kContiguousMove = 0.2;
constexpr double kTransposedMove = 0.6;
constexpr double kScatteredMove = 1.5;

/// An unknown size is taken to be large, and a multiple of nothing in particular.
double tilesIn(const Index &extent, int64_t size) {
  double tiles = extent.estimate() / static_cast<double>(size);
  return extent.known() ? std::ceil(tiles) : tiles + 0.5;
}

/// Sets the register tile that wastes least, and returns its cycles for one step of the depth.
double chooseTile(ContractionPlan &plan, int64_t registers) {
  double best = HUGE_VAL;
  for (int64_t vectors = 1; vectors <= kMaxTileVectors; ++vectors) {
    for (int64_t rows = 1; rows <= kMaxTileRows && (rows + 1) * vectors < registers; ++rows) {
      auto products = static_cast<double>(rows * vectors);
      auto loads = static_cast<double>(rows + vectors);
      // Loads never overlap perfectly, and those of a panel come from further away.
      double step = std::max({products / kOpsPerCycle, loads / kOpsPerCycle, kLatency + 0.5}) +
                    0.03 * loads + 0.1 * static_cast<double>(vectors);
      double cycles = step * tilesIn(plan.nest.volume(plan.rows), rows) *
                      tilesIn(plan.nest.extents[plan.column], vectors * plan.lanes);
      if (cycles < best)
        std::tie(best, plan.tileRows, plan.tileVectors) = std::tuple(cycles, rows, vectors);
    }
  }
  return best;
}

bool hasKnownLayout(const LoopNest &nest, unsigned access) {
  for (auto [stride, extent] : llvm::zip_equal(nest.accesses[access].strides, nest.extents))
    if (!stride.is(0) && !(stride.known() && extent.known()))
      return false;
  return nest.accesses[access].start.offset.known().has_value();
}

/// Whether no two iterations of the packed loops read the same element, as a sliding window does.
bool readsEachOnce(const ContractionPlan &plan, const Formula &formula) {
  const Access &right = plan.nest.accesses[plan.right];
  double volume = 1;
  for (auto [stride, extent] : llvm::zip_equal(right.strides, plan.nest.extents))
    volume *= stride.is(0) ? 1 : extent.estimate();
  auto type = cast<MemRefType>(formula.bufferOf(plan.right).getType());
  return type.hasStaticShape() && volume <= static_cast<double>(type.getNumElements());
}

void chooseBlocks(ContractionPlan &plan, const Formula &formula, const CpuModel &cpu) {
  const LoopNest &nest = plan.nest;
  int64_t leftBytes = bytesOf(nest.accesses[plan.left].start.element);
  plan.packsLeft = plan.rows.size() == 1 && nest.stride(plan.left, plan.rows[0]).is(1) &&
                   nest.stride(plan.left, plan.depth.back()).estimate() >= 64;
  bool transposes = !nest.stride(formula.mainOutput(), plan.column).is(1);
  plan.stripTiles = transposes ? 16 : plan.packsLeft ? 8 : 1;
  plan.blockBytes = cpu.l2Bytes / 2;
  plan.blockDepth = cpu.l1Bytes / 16 / std::max<int64_t>(leftBytes, 4);
  // With few rows, reading `right` is most of the work, and goes faster in long rows.
  if (!plan.prepacked && nest.stride(plan.right, plan.column).is(1) &&
      nest.volume(plan.rows).estimate() <= static_cast<double>(4 * plan.tileRows))
    plan.blockDepth /= 8;
  plan.blockRows = plan.prepacked ? 256 : 1024;
}

/// The cycles that the whole nest takes, roughly.
double estimateCycles(const ContractionPlan &plan, const Formula &formula, double stepCycles) {
  const LoopNest &nest = plan.nest;
  auto moveCost = [&](unsigned access, ArrayRef<unsigned> others) {
    auto isUnit = [&](unsigned loop) { return nest.stride(access, loop).is(1); };
    return isUnit(plan.column)            ? kContiguousMove
           : llvm::any_of(others, isUnit) ? kTransposedMove
                                          : kScatteredMove;
  };
  double rows = nest.volume(plan.rows).estimate();
  double columns = nest.extents[plan.column].estimate();
  double depth = nest.volume(plan.depth).estimate();
  double cycles = stepCycles * depth + rows * columns * moveCost(formula.mainOutput(), plan.rows);
  if (!plan.prepacked)
    cycles += depth * columns * moveCost(plan.right, plan.depth);
  if (plan.packsLeft)
    cycles += rows * depth * kContiguousMove;
  return cycles * nest.volume(plan.batch).estimate();
}

} // namespace

std::optional<ContractionPlan> planContraction(const Formula &formula, const CpuModel &cpu,
                                               function_ref<bool(unsigned)> isConstant) {
  if (!formula.isProduct())
    return std::nullopt;
  LoopNest nest = formula.nest();
  Loops outputs = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), formula.mainOutput()));
  // A body that does more than multiply and add needs registers of its own.
  bool plain =
      cpu.hasFma && isa<FloatType>(formula.accumulatorTypes()[0]) && formula.cyclesPerStep() <= 2.5;
  int64_t registers = cpu.vectorRegisters - (plain ? 0 : formula.cyclesPerStep() <= 2.5 ? 1 : 3);

  std::optional<ContractionPlan> best;
  double bestCycles = HUGE_VAL;
  for (unsigned side : {0, 1}) {
    for (unsigned column : outputs) {
      ContractionPlan plan;
      plan.nest = nest;
      plan.left = formula.inputs()[side];
      plan.right = formula.inputs()[1 - side];
      plan.column = column;
      if (!nest.stride(plan.left, column).is(0) || nest.stride(plan.right, column).is(0))
        continue;
      for (unsigned loop : outputs)
        if (loop != column)
          (nest.stride(plan.right, loop).is(0) ? plan.rows : plan.batch).push_back(loop);
      if (plan.rows.empty())
        continue;
      plan.depth = plan.nest.merge(nest.inMemoryOrder(nest.reductionLoops(), plan.left));
      plan.lanes = std::max<int64_t>(2, cpu.vectorBytes / bytesOf(formula.accumulatorTypes()[0]));
      plan.prepacked = isConstant(plan.right) && hasKnownLayout(plan.nest, plan.right) &&
                       plan.nest.volume(plan.depth).known() && readsEachOnce(plan, formula);
      double stepCycles = chooseTile(plan, registers);
      chooseBlocks(plan, formula, cpu);
      if (double cycles = estimateCycles(plan, formula, stepCycles); cycles < bestCycles)
        std::tie(best, bestCycles) = std::pair(plan, cycles);
    }
  }
  return best;
}

} // namespace rt::codegen::cpu
