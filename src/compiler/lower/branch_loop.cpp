#include "compiler/lower/branch_loop.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

std::optional<int64_t> knownInteger(Value value) {
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) ? constant.trySExtValue() : std::nullopt;
}

Value passedAlong(BlockOperand &edge, BlockArgument argument) {
  auto branch = dyn_cast<BranchOpInterface>(edge.getOwner());
  return branch ? branch.getSuccessorOperands(edge.getOperandNumber())[argument.getArgNumber()]
                : Value();
}

/// Looks through the arguments of blocks with one way in, and through descriptors.
Value originOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Block *block = argument.getOwner();
    Value passed = block->hasOneUse() ? passedAlong(*block->use_begin(), argument) : Value();
    return passed ? originOf(passed) : value;
  }
  auto field = value.getDefiningOp<LLVM::ExtractValueOp>();
  if (!field)
    return value;
  for (auto write = originOf(field.getContainer()).getDefiningOp<LLVM::InsertValueOp>(); write;
       write = write.getContainer().getDefiningOp<LLVM::InsertValueOp>()) {
    const auto [written, read] = std::ranges::mismatch(write.getPosition(), field.getPosition());
    if (write.getPosition() == field.getPosition())
      return originOf(write.getValue());
    if (written == write.getPosition().end() || read == field.getPosition().end())
      break;
  }
  return value;
}

/// By how much `next` is past `counter`, in elements if they are pointers. 0 if that is not known.
int64_t advanceOf(Value next, Value counter) {
  Operation *op = next ? originOf(next).getDefiningOp() : nullptr;
  if (!isa_and_present<LLVM::AddOp, LLVM::SubOp, LLVM::GEPOp>(op))
    return 0;
  if (auto step = dyn_cast<LLVM::GEPOp>(op); step && step.getDynamicIndices().empty())
    return originOf(step.getBase()) == counter ? step.getRawConstantIndices().front() : 0;
  if (op->getNumOperands() != 2)
    return 0;
  if (isa<LLVM::AddOp>(op) && originOf(op->getOperand(1)) == counter)
    return knownInteger(op->getOperand(0)).value_or(0);
  const std::optional<int64_t> amount = knownInteger(op->getOperand(1));
  if (!amount || *amount == INT64_MIN || originOf(op->getOperand(0)) != counter)
    return 0;
  return isa<LLVM::SubOp>(op) ? -*amount : *amount;
}

/// What every iteration adds to an argument of the header. 0 if there is no such constant.
int64_t stepOf(const CFGLoop &loop, BlockArgument counter) {
  std::optional<int64_t> step;
  for (BlockOperand &edge : loop.getHeader()->getUses()) {
    if (!loop.contains(edge.getOwner()->getBlock()))
      continue;
    const int64_t advance = advanceOf(passedAlong(edge, counter), counter);
    if (step.value_or(advance) != advance)
      return 0;
    step = advance;
  }
  return step.value_or(0);
}

/// A bound on `high - low`, where `low` may be null for zero. It knows the forms that tiling gives.
std::optional<int64_t> mostBetween(Value low, Value high, int depth = 0) {
  constexpr int kDeepest = 6;
  const std::optional<int64_t> first = low ? knownInteger(low) : 0;
  const std::optional<int64_t> last = knownInteger(high);
  if (int64_t span = 0; first && last && !llvm::SubOverflow(*last, *first, span))
    return span;
  Operation *op = depth < kDeepest ? high.getDefiningOp() : nullptr;
  if (isa_and_present<LLVM::SMinOp>(op)) {
    const auto left = mostBetween(low, op->getOperand(0), depth + 1);
    const auto right = mostBetween(low, op->getOperand(1), depth + 1);
    return left && right ? std::min(left, right) : std::max(left, right);
  }
  if (isa_and_present<LLVM::AddOp>(op) && llvm::is_contained(op->getOperands(), low))
    return mostBetween({}, op->getOperand(op->getOperand(0) == low ? 1 : 0), depth + 1);
  return std::nullopt;
}

Value addressTouchedBy(Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case<LLVM::LoadOp, LLVM::StoreOp>([](auto access) { return access.getAddr(); })
      .Case<LLVM::MaskedLoadOp, LLVM::MaskedStoreOp>([](auto access) { return access.getData(); })
      .Default([](Operation *) { return Value(); });
}

/// How the values of a loop change from one iteration to the next.
class Motions {
public:
  enum Motion : uint8_t { Still, Steady, Erratic };

  explicit Motions(const CFGLoop &loop) : loop_(loop) {
    const std::optional<CountedLoop> counted = CountedLoop::of(loop);
    for (BlockArgument argument : loop.getHeader()->getArguments()) {
      // A narrow integer that nothing bounds wraps around, as the index of a ring does.
      const bool isWide = !argument.getType().isInteger() || argument.getType().isInteger(64);
      if ((isWide && stepOf(loop, argument) != 0) || (counted && counted->counter == argument))
        known_[argument] = Steady;
    }
  }

  Motion of(Value value) {
    value = originOf(value);
    if (!loop_.contains(value.getParentBlock()))
      return Still;
    if (auto found = known_.find(value); found != known_.end())
      return found->second;
    const Motion motion = value.getDefiningOp() ? ofResult(value.getDefiningOp()) : Erratic;
    return known_[value] = motion;
  }

private:
  Motion ofResult(Operation *op) {
    if (!isMemoryEffectFree(op))
      return Erratic;
    size_t steady = 0;
    for (Value operand : op->getOperands()) {
      const Motion motion = of(operand);
      if (motion == Erratic)
        return Erratic;
      steady += motion == Steady ? 1 : 0;
    }
    if (steady == 0)
      return Still;
    if (isa<LLVM::AddOp, LLVM::GEPOp, LLVM::SExtOp, LLVM::ZExtOp>(op))
      return Steady;
    return steady == 1 && isa<LLVM::SubOp, LLVM::MulOp>(op) ? Steady : Erratic;
  }

  const CFGLoop &loop_;
  DenseMap<Value, Motion> known_;
};

SmallVector<BlockOperand *> waysInto(const CFGLoop &loop) {
  SmallVector<BlockOperand *> edges;
  for (BlockOperand &edge : loop.getHeader()->getUses())
    if (!loop.contains(edge.getOwner()->getBlock()))
      edges.push_back(&edge);
  return edges;
}

} // namespace

bool addPreheader(CFGLoop &loop) {
  const SmallVector<BlockOperand *> edges = waysInto(loop);
  if (edges.size() == 1 && isa<LLVM::BrOp>(edges.front()->getOwner()))
    return false;
  Block *header = loop.getHeader();
  const Location loc = header->back().getLoc();
  OpBuilder builder(loc.getContext());
  Block *preheader = builder.createBlock(header, header->getArgumentTypes(),
                                         SmallVector<Location>(header->getNumArguments(), loc));
  LLVM::BrOp::create(builder, loc, preheader->getArguments(), header);
  for (BlockOperand *edge : edges)
    edge->set(preheader);
  return true;
}

LLVM::BrOp entranceOf(const CFGLoop &loop) {
  return cast<LLVM::BrOp>(waysInto(loop).front()->getOwner());
}

bool runsEachIteration(const CFGLoop &loop, Block *block, DominanceInfo &dominance) {
  return llvm::all_of(loop.getHeader()->getPredecessors(), [&](Block *latch) {
    return !loop.contains(latch) || dominance.dominates(block, latch);
  });
}

std::optional<CountedLoop> CountedLoop::of(const CFGLoop &loop) {
  Block *header = loop.getHeader();
  auto test = dyn_cast<LLVM::CondBrOp>(header->back());
  auto less = test ? test.getCondition().getDefiningOp<LLVM::ICmpOp>() : nullptr;
  if (!less || !loop.contains(test.getTrueDest()) || loop.contains(test.getFalseDest()) ||
      !llvm::all_of(header->without_terminator(),
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
    return std::nullopt;
  const bool isSigned = less.getPredicate() == LLVM::ICmpPredicate::slt;
  auto counter = dyn_cast<BlockArgument>(less.getLhs());
  Value bound = less.getRhs();
  if ((!isSigned && less.getPredicate() != LLVM::ICmpPredicate::ult) || !counter ||
      counter.getOwner() != header ||
      !(counter.getType().isInteger(64) || counter.getType().isInteger(32)) ||
      (loop.contains(bound.getParentBlock()) && !knownInteger(bound)))
    return std::nullopt;
  const int64_t step = stepOf(loop, counter);
  if (step <= 0)
    return std::nullopt;
  Value start = entranceOf(loop).getOperand(counter.getArgNumber());
  return CountedLoop{test, counter, start, bound, static_cast<uint64_t>(step), isSigned};
}

std::optional<uint64_t> CountedLoop::mostTrips() const {
  const std::optional<int64_t> span = mostBetween(start, bound);
  if (!span || (!isSigned && (*span < 0 || knownInteger(bound).value_or(-1) < 0)))
    return std::nullopt;
  return llvm::divideCeil(static_cast<uint64_t>(std::max<int64_t>(*span, 0)), step);
}

bool walksMemory(const CFGLoop &loop, DominanceInfo &dominance) {
  Motions motions(loop);
  return llvm::any_of(loop.getBlocks(), [&](Block *block) {
    return runsEachIteration(loop, block, dominance) && llvm::any_of(*block, [&](Operation &op) {
             Value address = addressTouchedBy(&op);
             return address && motions.of(address) == Motions::Steady;
           });
  });
}

SmallVector<Value> addressesIn(const CFGLoop &loop) {
  SmallVector<Value> addresses;
  for (Block *block : loop.getBlocks()) {
    for (Operation &op : *block) {
      if (Value address = addressTouchedBy(&op))
        addresses.push_back(address);
      else if (isa<LLVM::masked_gather, LLVM::masked_scatter>(op))
        addresses.push_back(op.getOperand(isa<LLVM::masked_gather>(op) ? 0 : 1));
    }
  }
  return addresses;
}

SetVector<Value> dependentsOf(Value source, const CFGLoop &loop) {
  SetVector<Value> found;
  found.insert(source);
  for (size_t next = 0; next < found.size(); ++next) {
    for (OpOperand &use : Value(found[next]).getUses()) {
      Operation *user = use.getOwner();
      if (!loop.contains(user->getBlock()))
        continue;
      found.insert_range(user->getResults());
      if (auto branch = dyn_cast<BranchOpInterface>(user))
        if (auto argument = branch.getSuccessorBlockArgument(use.getOperandNumber()))
          found.insert(*argument);
    }
  }
  return found;
}

} // namespace rt::lower
