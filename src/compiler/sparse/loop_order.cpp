// Tries the orders of the loops that sparse levels lie along, for a typical large, very sparse
// tensor. Converting an operand is dear, but far cheaper than visiting every pair of rows.
#include "compiler/sparse/plan.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace rt::sparse {
namespace {

constexpr double kTypicalExtent = 1e4;
constexpr double kTypicalRow = 10;
constexpr double kTypicalFreeExtent = 32;
/// Against one step of a loop.
constexpr double kConversionCost = 20;
constexpr double kSerialCost = 1.5;
constexpr int kMostOrdersTried = 5040;

double typicalExtent(const Plan &plan, unsigned loop) {
  if (plan.loops[loop].inBlock)
    return static_cast<double>(plan.loops[loop].block);
  return plan.isFree(loop) ? kTypicalFreeExtent : kTypicalExtent;
}

/// How many coordinates a pattern has along `loop` for each parent; nothing if it has them all.
std::optional<double> typicalChildren(const Plan &plan, const Input &input, unsigned loop,
                                      ArrayRef<unsigned> order) {
  const auto *found = llvm::find(input.leading, loop);
  if (found == input.leading.end())
    return std::nullopt;
  bool isFirst = *llvm::find_if(order, [&](unsigned other) {
    return llvm::is_contained(input.leading, other);
  }) == loop;
  bool isConverted = !input.isWalkable || !followsOrder(input, order);
  size_t level = isConverted ? 0 : found - input.leading.begin();
  if ((!isConverted || (isFirst && input.leading.size() > 1)) &&
      !hasCoordinates(input.tensor->encoding.levels[level]))
    return std::nullopt;
  double extent = typicalExtent(plan, loop);
  return isFirst && input.leading.size() > 1 ? extent / 2 : std::min(kTypicalRow, extent / 2);
}

double typicalSteps(const Plan &plan, unsigned loop, ArrayRef<unsigned> order) {
  Presence others = plan.everything();
  double merged = 0, steps = typicalExtent(plan, loop);
  for (unsigned pattern = 0; pattern < plan.patterns.size(); ++pattern) {
    std::optional<double> children = typicalChildren(plan, plan.inputOf(pattern), loop, order);
    if (!children)
      continue;
    others &= ~(1U << pattern);
    merged += *children;
    if (!plan.needsVisit(plan.everything() & ~(1U << pattern), true))
      steps = std::min(steps, *children);
  }
  return merged == 0 || plan.needsVisit(others, true) ? steps : std::min(steps, merged);
}

bool suitsOutput(const Plan &plan, ArrayRef<unsigned> order) {
  auto indexesOutput = [&](unsigned loop) { return plan.loops[loop].indexesOutput; };
  auto late = llvm::count_if(order.drop_while(indexesOutput), indexesOutput);
  // A list can gather one level in a workspace.
  bool mayGather = plan.kind == OutputKind::Listed && plan.firstValue < 0;
  return plan.kind == OutputKind::Dense || late <= (mayGather ? 1 : 0);
}

bool needsResorting(const Plan &plan, ArrayRef<unsigned> order) {
  linalg::GenericOp op = plan.op;
  std::optional<SparseEncoding> target = encodingOf(op->getResult(0).getType());
  if (!target)
    return false;
  SetVector<int64_t> made, wanted;
  for (unsigned loop : order)
    if (plan.loops[loop].indexesOutput)
      made.insert(plan.levelFor(loop, plan.outputMap, RT_LEVEL_DENSE).dimension);
  for (const rt_sparse_level &level : target->levels)
    if (made.contains(level.dimension))
      wanted.insert(level.dimension);
  return made != wanted;
}

double costOf(const Plan &plan, ArrayRef<unsigned> order) {
  double visits = 1, cost = 0;
  for (unsigned loop : order)
    cost += visits *= typicalSteps(plan, loop, order);
  if (!order.empty() && !plan.loops[order.front()].indexesOutput)
    cost *= kSerialCost;
  for (const Input &input : plan.inputs)
    if (input.isWalkable && !followsOrder(input, order))
      cost += kConversionCost * kTypicalExtent * kTypicalRow;
  return needsResorting(plan, order) ? cost + kConversionCost * visits : cost;
}

LoopList cheapestOrder(const Plan &plan, LoopList loops) {
  LoopList best = loops;
  std::ranges::sort(
      best, {}, [&](unsigned loop) { return std::pair(!plan.loops[loop].indexesOutput, loop); });
  double least = costOf(plan, best);
  int tried = 0;
  do {
    if (!suitsOutput(plan, loops))
      continue;
    if (double cost = costOf(plan, loops); cost < least)
      std::tie(best, least) = std::pair(loops, cost);
  } while (++tried < kMostOrdersTried && std::next_permutation(loops.begin(), loops.end()));
  return best;
}

/// In how many of the tensors neighbours along `loop` are neighbours in memory.
int64_t contiguousUses(const Plan &plan, unsigned loop) {
  auto endsIn = [&](AffineMap map) {
    return plan.loops[loop].weight() == 1 && map.getNumResults() > 0 &&
           map.getResults().back().isFunctionOfDim(plan.loops[loop].source);
  };
  return endsIn(plan.outputMap) + llvm::count_if(plan.inputs, [&](const Input &input) {
           return input.tensor ? !input.trailing.empty() && input.trailing.back() == loop
                               : endsIn(input.map);
         });
}

std::optional<int64_t> knownExtent(const Plan &plan, unsigned loop) {
  if (plan.loops[loop].inBlock)
    return plan.loops[loop].block;
  return plan.loops[loop].block == 0 ? getConstantIntValue(plan.extents[plan.loops[loop].source])
                                     : std::nullopt;
}

bool hasMathFunctions(linalg::GenericOp op) {
  auto check = [](Operation *nested) {
    return isa<math::MathDialect>(nested->getDialect()) && !isa<math::AbsFOp, math::FmaOp>(nested)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return op.getBody()->walk(check).wasInterrupted();
}

/// Whether lanes should lie along the entries of the innermost loop's one pattern.
bool hasEntryLanes(const Plan &plan, unsigned loop) {
  auto walkers = llvm::filter_to_vector(llvm::seq<unsigned>(plan.patterns.size()), [&](unsigned p) {
    return llvm::is_contained(plan.inputOf(p).leading, loop);
  });
  if (walkers.size() != 1 || plan.needsVisit(plan.everything() & ~(1U << walkers.front()), true))
    return false;
  // These have another form in memory, which a gather would not undo.
  auto isPlain = [](const Input &input) {
    return !input.argument.getType().isInteger(1) && !input.argument.getType().isIndex();
  };
  if (!llvm::all_of(plan.inputs, isPlain))
    return false;
  // A gather is no faster than single loads, and costs as much for the lanes past a row's end.
  auto isGathered = [&](const Input &input) {
    return input.tensor ? llvm::is_contained(input.trailing, loop)
                        : input.map.isFunctionOfDim(plan.loops[loop].source);
  };
  if (llvm::any_of(plan.inputs, isGathered) && !hasMathFunctions(plan.op))
    return false;
  const Input &input = plan.inputOf(walkers.front());
  return input.leading.back() == loop && input.trailing.empty() &&
         input.tensor->encoding.levels[input.leading.size() - 1].format != RT_LEVEL_STRUCTURED &&
         (!plan.loops[loop].indexesOutput ||
          (plan.kind == OutputKind::Shared && plan.sharedPattern == walkers.front()));
}

} // namespace

bool followsOrder(const Input &input, ArrayRef<unsigned> order) {
  return llvm::is_sorted(input.leading, [&](unsigned a, unsigned b) {
    return llvm::find(order, a) < llvm::find(order, b);
  });
}

void orderLoops(Plan &plan) {
  LoopList searched, outputs, reductions;
  for (auto [index, loop] : llvm::enumerate(plan.loops)) {
    if (!plan.isFree(index) || (loop.indexesOutput && plan.kind == OutputKind::Listed))
      searched.push_back(index);
    else
      (loop.indexesOutput ? outputs : reductions).push_back(index);
  }
  // The free outputs go before the last reductions, whose sums can then stay in registers.
  plan.order = cheapestOrder(plan, searched);
  auto last = llvm::find_if(llvm::reverse(plan.order),
                            [&](unsigned loop) { return plan.loops[loop].indexesOutput; });
  plan.settled = plan.order.rend() - last;
  plan.order.insert(plan.order.begin() + plan.settled, outputs.begin(), outputs.end());
  plan.settled += outputs.size();
  plan.order.append(reductions);
}

void chooseLanes(Plan &plan, const Settings &settings) {
  int64_t width = settings.reference ? 1 : widthOfBody(plan.op, settings);
  if (width == 1 || plan.order.empty())
    return;
  // Whether a list gets an entry must not differ between the lanes.
  bool isGuarded = llvm::any_of(plan.cases, [](const Case &body) { return body.result().guard; });
  bool reducesInLanes = plan.reduces && combinerOf(plan.op, settings) &&
                        !(isGuarded && plan.kind == OutputKind::Listed);
  auto allowsLanes = [&](unsigned loop) {
    return knownExtent(plan, loop).value_or(2) > 1 &&
           (plan.loops[loop].indexesOutput ? plan.kind != OutputKind::Listed : reducesInLanes);
  };
  // A block is short, so any other loop that is contiguous somewhere is better.
  auto merit = [&](unsigned loop) {
    int64_t uses = contiguousUses(plan, loop);
    return std::pair(uses > 0 && !plan.loops[loop].inBlock, uses);
  };
  for (unsigned loop : plan.order)
    if (plan.isFree(loop) && allowsLanes(loop) &&
        (!plan.laneLoop || merit(loop) >= merit(*plan.laneLoop)))
      plan.laneLoop = loop;

  if (plan.laneLoop) {
    auto *end = plan.loops[*plan.laneLoop].indexesOutput ? plan.order.begin() + plan.settled
                                                         : plan.order.end();
    auto *place = llvm::find(plan.order, *plan.laneLoop);
    std::rotate(place, place + 1, end);
    if (std::optional<int64_t> extent = knownExtent(plan, *plan.laneLoop))
      width = std::min<int64_t>(width, llvm::PowerOf2Ceil(*extent));
  } else if (unsigned last = plan.order.back();
             settings.cpu.hasMasks && allowsLanes(last) && hasEntryLanes(plan, last)) {
    plan.laneLoop = last;
  }
  if (plan.laneLoop)
    plan.width = width;
}

} // namespace rt::sparse
