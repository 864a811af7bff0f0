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
/// The share of the time that a tile of another size must save.
constexpr double kWorthATile = 0.025;
/// The fused ops are repeated for each register of a tile only if both they and the depth are
/// short.
constexpr int64_t kShortDepth = 128;
constexpr double kShortEndCycles = 14;
/// A body of one multiplication and one addition costs no more than this.
constexpr double kPlainBodyCycles = 2.5;

// Cycles to move one element.
constexpr double kContiguousMove = 0.2;
constexpr double kTransposedMove = 0.6;
constexpr double kScatteredMove = 1.5;

/// An unknown size is taken to be large, and a multiple of nothing in particular.
double tilesIn(const Index &extent, int64_t size) {
  double tiles = extent.estimate() / static_cast<double>(size);
  return extent.known() ? std::ceil(tiles) : tiles + 0.5;
}

/// How many elements an access reads, each as often as different iterations name it.
double volumeOf(const LoopNest &nest, unsigned access) {
  double volume = 1;
  for (auto [stride, extent] : llvm::zip_equal(nest.accesses[access].strides, nest.extents))
    volume *= stride.is(0) ? 1 : extent.estimate();
  return volume;
}

bool hasKnownLayout(const LoopNest &nest, unsigned access) {
  for (auto [stride, extent] : llvm::zip_equal(nest.accesses[access].strides, nest.extents))
    if (!stride.is(0) && !(stride.known() && extent.known()))
      return false;
  return nest.accesses[access].start.offset.known().has_value();
}

class Planner {
public:
  Planner(const Formula &formula, const CpuModel &cpu) : formula_(formula), cpu_(cpu) {}

  /// The roles of the loops, if `side` names the left operand and `column` the column.
  std::optional<ContractionPlan> assignRoles(const LoopNest &nest, ArrayRef<unsigned> outputs,
                                             unsigned side, unsigned column) const {
    ContractionPlan plan;
    plan.nest = nest;
    plan.left = formula_.inputs()[side];
    plan.right = formula_.inputs()[1 - side];
    plan.column = column;
    if (!nest.stride(plan.left, column).is(0) || nest.stride(plan.right, column).is(0))
      return std::nullopt;
    for (unsigned loop : outputs)
      if (loop != column)
        (nest.stride(plan.right, loop).is(0) ? plan.rows : plan.batch).push_back(loop);
    plan.depth = plan.nest.merge(nest.inMemoryOrder(nest.reductionLoops(), plan.left));
    plan.lanes = std::max<int64_t>(2, cpu_.vectorBytes / bytesOf(formula_.accumulatorTypes()[0]));
    if (nest.stride(plan.left, plan.depth.back()).is(1))
      plan.dot = DotProduct::match(formula_, plan.left, cpu_);
    return plan;
  }

  /// Whether a constant may be packed: no two iterations read one element, as a window's do.
  bool canPrepack(const ContractionPlan &plan) const {
    auto type = cast<MemRefType>(formula_.bufferOf(plan.right).getType());
    return hasKnownLayout(plan.nest, plan.right) && plan.nest.volume(plan.depth).known() &&
           type.hasStaticShape() &&
           volumeOf(plan.nest, plan.right) <= static_cast<double>(type.getNumElements());
  }

  /// Completes a plan, and keeps it if it is the cheapest so far.
  void consider(ContractionPlan plan) {
    double stepCycles = chooseTile(plan);
    if (plan.source == RightSource::Packed && isBetterInPlace(plan))
      plan.source = RightSource::InPlace;
    chooseBlocks(plan);
    if (double cycles = estimateCycles(plan, stepCycles); cycles < bestCycles_)
      std::tie(best, bestCycles_) = std::pair(std::move(plan), cycles);
  }

  std::optional<ContractionPlan> best;

private:
  int64_t bytesPerElement(const ContractionPlan &plan, unsigned access) const {
    return bytesOf(plan.nest.accesses[access].start.element);
  }

  /// A body that does more than multiply and add needs registers of its own.
  int64_t freeRegisters(const ContractionPlan &plan) const {
    if (plan.dot ? plan.dot->widens() : formula_.cyclesPerStep() > kPlainBodyCycles)
      return cpu_.vectorRegisters - 3;
    bool oneInstruction = cpu_.hasFma && isa<FloatType>(formula_.accumulatorTypes()[0]);
    return cpu_.vectorRegisters - (oneInstruction ? 0 : 1);
  }

  static double cyclesOfStep(int64_t rows, int64_t vectors) {
    auto products = static_cast<double>(rows * vectors);
    auto loads = static_cast<double>(rows + vectors);
    // Loads never overlap perfectly, and those of a panel come from further away.
    return std::max({products / kOpsPerCycle, loads / kOpsPerCycle, kLatency + 0.5}) +
           0.03 * loads + 0.1 * static_cast<double>(vectors);
  }

  /// Gives the plan's tile its smaller twins, where they repay their code, and returns the cycles
  /// of all tiles for one step of the depth.
  static double fitEdges(ContractionPlan &plan) {
    Index rows = plan.nest.volume(plan.rows);
    const Index &columns = plan.nest.extents[plan.column];
    double tiles = tilesIn(rows, plan.tileRows), panels = tilesIn(columns, plan.panelWidth());
    double whole = cyclesOfStep(plan.tileRows, plan.tileVectors);
    double cycles = whole * tiles * panels;
    // An unknown size may well be tiny.
    plan.lowRows = rows.known() ? *rows.known() % plan.tileRows : plan.tileRows > 2 ? 2 : 0;
    plan.narrowVectors =
        columns.known() ? llvm::divideCeilSigned(*columns.known(), plan.lanes) % plan.tileVectors
                        : (plan.tileVectors > 2 ? 1 : 0);
    auto keepIfWorthwhile = [&](int64_t &size, double saved) {
      if (size > 0 && saved > cycles * kWorthATile)
        cycles -= saved - cycles * kWorthATile;
      else
        size = 0;
    };
    if (columns.known())
      keepIfWorthwhile(plan.narrowVectors,
                       tiles * (whole - cyclesOfStep(plan.tileRows, plan.narrowVectors)));
    if (rows.known())
      keepIfWorthwhile(plan.lowRows, (panels - (plan.narrowVectors > 0 ? 1 : 0)) *
                                         (whole - cyclesOfStep(plan.lowRows, plan.tileVectors)));
    return cycles;
  }

  /// Sets the register tile that wastes least, and returns its cycles for one step of the depth.
  double chooseTile(ContractionPlan &plan) const {
    int64_t registers = freeRegisters(plan);
    double least = HUGE_VAL;
    std::pair<int64_t, int64_t> best;
    for (int64_t vectors = 1; vectors <= kMaxTileVectors; ++vectors) {
      for (int64_t rows = 1; rows <= kMaxTileRows && (rows + 1) * vectors < registers; ++rows) {
        std::tie(plan.tileRows, plan.tileVectors) = std::pair(rows, vectors);
        if (double cycles = fitEdges(plan); cycles < least)
          std::tie(least, best) = std::pair(cycles, std::pair(rows, vectors));
      }
    }
    std::tie(plan.tileRows, plan.tileVectors) = best;
    return fitEdges(plan);
  }

  static bool hasFewRows(const ContractionPlan &plan, int64_t tiles) {
    return plan.nest.volume(plan.rows).estimate() <= static_cast<double>(tiles * plan.tileRows);
  }

  bool isBetterInPlace(const ContractionPlan &plan) const {
    const Index &stride = plan.nest.stride(plan.right, plan.column);
    const Index &columns = plan.nest.extents[plan.column];
    bool fixedLanes = columns.known() && (*columns.known() % plan.panelWidth() == 0 ||
                                          *columns.known() < plan.panelWidth());
    if (plan.dot || !(stride.is(1) || stride.is(2)) || !(fixedLanes || cpu_.hasMasks))
      return false;
    Index bytes = plan.nest.volume(plan.depth) * columns * bytesPerElement(plan, plan.right);
    bool staysInCache = bytes.known() && *bytes.known() <= cpu_.l1Bytes / 2;
    return hasFewRows(plan, stride.is(1) ? 2 : 1) ||
           (stride.is(1) && staysInCache && hasFewRows(plan, 12));
  }

  void chooseBlocks(ContractionPlan &plan) const {
    const LoopNest &nest = plan.nest;
    bool prepacked = plan.source == RightSource::Prepacked;
    plan.packsLeft = plan.rows.size() == 1 && nest.stride(plan.left, plan.rows[0]).is(1) &&
                     nest.stride(plan.left, plan.depth.back()).estimate() >= 64;
    plan.shiftsRowsFirst = plan.dot && plan.dot->shiftsLeft() && cpu_.hasMasks;
    plan.transposes = !nest.stride(formula_.mainOutput(), plan.column).is(1);
    plan.stripTiles = plan.transposes ? 16 : plan.packsLeft ? 8 : 1;
    // Large blocks only spare rereading `left`, which costs nothing while that stays in the cache.
    bool leftStays =
        volumeOf(nest, plan.left) * static_cast<double>(bytesPerElement(plan, plan.left)) <=
        static_cast<double>(cpu_.l2Bytes) / 8;
    plan.blockBytes = cpu_.l2Bytes / (prepacked ? 4 : leftStays && !hasFewRows(plan, 4) ? 6 : 2);
    plan.blockDepth =
        cpu_.l1Bytes / 16 * plan.group() /
        std::max<int64_t>(bytesPerElement(plan, plan.left) * plan.group(), sizeof(float));
    double rightBytes =
        volumeOf(nest, plan.right) * static_cast<double>(bytesPerElement(plan, plan.right));
    bool isLarge = rightBytes >= static_cast<double>(cpu_.l2Bytes) / 8;
    plan.prefetches = prepacked && isLarge;
    double resultBytes = volumeOf(nest, formula_.mainOutput()) * sizeof(float);
    plan.prefetchesResults = resultBytes >= static_cast<double>(cpu_.l2Bytes) / 2;
    // With few rows, reading `right` is most of the work, and goes faster in long rows.
    if (!prepacked && isLarge && nest.stride(plan.right, plan.column).is(1) && hasFewRows(plan, 4))
      plan.blockDepth /= plan.source == RightSource::InPlace && plan.depth.size() == 1 ? 32 : 8;
    // A second slab sends the sums of all the rows through the cache that holds the panels.
    if (plan.source == RightSource::Packed && !plan.packsLeft && !hasFewRows(plan, 32) &&
        nest.volume(plan.depth).known().value_or(INT64_MAX) <= 2 * plan.blockDepth)
      plan.blockDepth *= 2;
    plan.blockRows = prepacked ? 256 : 1024;
    plan.finishesInRegisters = canFinishInRegisters(plan);
  }

  bool canFinishInRegisters(const ContractionPlan &plan) const {
    std::optional<int64_t> depth = plan.inWholeGroups(plan.nest).volume(plan.depth).known();
    std::optional<int64_t> columns = plan.nest.extents[plan.column].known();
    return depth && *depth <= std::min(kShortDepth * plan.group(), plan.blockDepth) &&
           (cpu_.hasMasks || (columns && *columns % plan.panelWidth() == 0)) &&
           mayFinishInRegisters(formula_, plan);
  }

  /// The cycles that the whole nest takes, roughly.
  double estimateCycles(const ContractionPlan &plan, double stepCycles) const {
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
    double steps =
        plan.inWholeGroups(nest).volume(plan.depth).estimate() / static_cast<double>(plan.group());
    double cycles =
        stepCycles * steps + rows * columns * moveCost(formula_.mainOutput(), plan.rows);
    if (plan.source == RightSource::Packed)
      cycles += depth * columns * moveCost(plan.right, plan.depth);
    if (plan.source == RightSource::InPlace)
      cycles +=
          depth * columns * kContiguousMove / 4 * nest.stride(plan.right, plan.column).estimate();
    if (plan.packsLeft)
      cycles += rows * depth * kContiguousMove;
    return cycles * nest.volume(plan.batch).estimate();
  }

  const Formula &formula_;
  const CpuModel &cpu_;
  double bestCycles_ = HUGE_VAL;
};

} // namespace

bool mayFinishInRegisters(const Formula &formula, const ContractionPlan &plan) {
  auto isPlain = [&](const auto &numbered) {
    const Index &stride = numbered.value().strides[plan.column];
    return numbered.index() == plan.right || stride.is(0) || stride.is(1);
  };
  return formula.width() == plan.lanes && formula.cyclesPerOutput() <= kShortEndCycles &&
         llvm::all_of(llvm::enumerate(plan.nest.accesses), isPlain) && formula.cannotFail();
}

LoopNest ContractionPlan::inWholeGroups(LoopNest part) const {
  part.extents[depth.back()] = roundUp(part.extents[depth.back()], group());
  return part;
}

Index ContractionPlan::panelSize(const LoopNest &part) const {
  return inWholeGroups(part).volume(depth) * panelWidth();
}

std::optional<ContractionPlan> planContraction(const Formula &formula, const CpuModel &cpu,
                                               function_ref<bool(unsigned)> isConstant) {
  if (!formula.isProduct())
    return std::nullopt;
  LoopNest nest = formula.nest();
  Loops outputs = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), formula.mainOutput()));
  Planner planner(formula, cpu);
  for (unsigned side : {0, 1}) {
    for (unsigned column : outputs) {
      std::optional<ContractionPlan> plan = planner.assignRoles(nest, outputs, side, column);
      if (!plan)
        continue;
      if (isConstant(plan->right) && planner.canPrepack(*plan))
        plan->source = RightSource::Prepacked;
      // A vector times a matrix is a plain reduction, unless packing lets it use a dot product.
      if (plan->rows.empty() && plan->dot && plan->source == RightSource::Prepacked)
        plan->rows = {plan->nest.addLoop()};
      if (!plan->rows.empty())
        planner.consider(std::move(*plan));
    }
  }
  return std::move(planner.best);
}

std::optional<ContractionPlan> planContractionOfRows(const Formula &formula, const LoopNest &nest,
                                                     unsigned row, const CpuModel &cpu) {
  if (!formula.isProduct())
    return std::nullopt;
  Loops outputs = nest.inMemoryOrder(nest.parallelLoops(), formula.mainOutput());
  Planner planner(formula, cpu);
  for (unsigned side : {0, 1}) {
    for (unsigned column : outputs) {
      std::optional<ContractionPlan> plan = planner.assignRoles(nest, outputs, side, column);
      if (!plan || plan->rows != Loops{row})
        continue;
      plan->source = RightSource::Prepacked;
      planner.consider(std::move(*plan));
    }
  }
  if (planner.best)
    planner.best->prefetches = planner.best->prefetchesResults = false;
  return std::move(planner.best);
}

} // namespace rt::codegen::cpu
