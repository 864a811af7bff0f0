#include "compiler/memory/lifetimes.h"

#include "mlir/IR/RegionGraphTraits.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;

namespace rt {

Lifetimes::Lifetimes(func::FuncOp function, BufferFlow &flow) : dominance(function) {
  unsigned next = 0;
  number(function.getBody(), next);
  for (const Carrier &carrier : flow.carriers())
    lifetimes[&carrier] = measure(carrier);
}

void Lifetimes::number(Region &region, unsigned &next) {
  for (Block &block : region) {
    unsigned blockStart = next++;
    for (Operation &op : block) {
      unsigned opStart = next++;
      for (Region &nested : op.getRegions())
        number(nested, next);
      opSpans[&op] = {opStart, next++};
    }
    blockSpans[&block] = {blockStart, next++};
  }
  if (!region.empty() && !region.hasOneBlock())
    for (auto component = llvm::scc_begin(&region); !component.isAtEnd(); ++component)
      if (component.hasCycle())
        blocksInCycles.insert_range(*component);
}

Lifetimes::Lifetime Lifetimes::measure(const Carrier &carrier) const {
  Value value = carrier.value;
  Block *home = value.getParentBlock();
  Operation *definition = value.getDefiningOp();
  unsigned birth = definition ? spanOf(definition).last : blockSpans.at(home).first;
  Lifetime lifetime{{birth, birth}, {}};

  llvm::SmallMapVector<Block *, Operation *, 2> lastUserIn;
  if (definition)
    lastUserIn[home] = definition;
  for (OpOperand *use : carrier.uses) {
    Operation *user = home->getParent()->findAncestorOpInRegion(*use->getOwner());
    Span span = spanOf(user);
    // A loop's own arguments take over from its operands.
    if (user == use->getOwner() && isa<RegionBranchOpInterface>(user))
      span.last = span.first;
    lifetime.span.extend(span);
    Operation *&last = lastUserIn[user->getBlock()];
    if (!last || spanOf(last).first < span.first)
      last = user;
  }

  SetVector<Block *> liveIn;
  DenseSet<Block *> liveOut;
  liveIn.insert_range(llvm::make_first_range(lastUserIn));
  liveIn.remove(home);
  for (size_t i = 0; i < liveIn.size(); ++i) {
    unsigned start = blockSpans.at(liveIn[i]).first;
    lifetime.span.extend({start, start});
    for (Block *predecessor : liveIn[i]->getPredecessors()) {
      unsigned end = blockSpans.at(predecessor).last;
      lifetime.span.extend({end, end});
      liveOut.insert(predecessor);
      if (predecessor != home)
        liveIn.insert(predecessor);
    }
  }
  for (auto [block, user] : lastUserIn)
    if (!liveOut.contains(block))
      lifetime.lastUsers.push_back(user);
  return lifetime;
}

Operation *Lifetimes::opAfter(Operation *op) const {
  do
    op = op->getNextNode();
  while (!opSpans.contains(op));
  return op;
}

bool Lifetimes::isLiveBefore(const Carrier &carrier, Operation *op) const {
  unsigned position = spanOf(op).first;
  return spanOf(carrier).overlaps({position, position}) &&
         dominance.properlyDominates(carrier.value, op);
}

bool Lifetimes::repeats(Operation *op, Region *outer) const {
  for (;; op = op->getParentOp()) {
    if (blocksInCycles.contains(op->getBlock()))
      return true;
    if (op->getParentRegion() == outer)
      return false;
    if (isa<LoopLikeOpInterface>(op->getParentOp()) ||
        !isa<RegionBranchOpInterface>(op->getParentOp()))
      return true;
  }
}

} // namespace rt
