// Decides where each buffer lives and when it is freed. The frame frees what is left when a call
// ends, so a buffer that escapes, or that the user's code frees, is simply left alone.
//
//   size known, one instance alive at a time    the stack if it is small, or else the task's arena
//   used only in the block that allocates it    freed after its last use
//   always returned                             the caller's; marked `rt.result` for the host
//   anything else                               freed through a pool
#include "compiler/memory/passes.h"
#include "compiler/memory/placement.h"
#include "compiler/stages.h"

#include "artifact/abi.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;

namespace rt {
namespace {

struct StackLimits {
  int64_t buffer, task;
};
constexpr StackLimits kStackLimits = {4 << 10, abi::kStackReserve / 4};
constexpr StackLimits kRecursiveStackLimits = {128, 256};

/// A larger buffer that may never be needed is not allocated ahead of time.
constexpr int64_t kMaxSpeculativeBytes = 16 << 20;

struct FunctionTraits {
  bool isRecursive = false;
  bool onlyHostCalls = true;
};

/// Drops a `dealloc` that does what the plan would do, so that the buffer can be placed better.
void dropPlainDeallocs(func::FuncOp function, const CallSummaries &summaries) {
  SmallVector<Operation *> plain;
  BufferFlow flow(function, summaries);
  for (Carrier &carrier : flow.carriers()) {
    if (!carrier.value.getDefiningOp<memref::AllocOp>() || !carrier.freed || carrier.escapes ||
        carrier.returned || !carrier.targets.empty())
      continue;
    Operation *last = carrier.uses.back()->getOwner();
    auto mayFree = [&](OpOperand *use) {
      auto call = dyn_cast<func::CallOp>(use->getOwner());
      return call ? summaries.at(call.getCallee()).arguments[use->getOperandNumber()].freed
                  : isa<memref::DeallocOp>(use->getOwner());
    };
    if (isa<memref::DeallocOp>(last) && last->getBlock() == carrier.value.getParentBlock() &&
        llvm::count_if(carrier.uses, mayFree) == 1)
      plain.push_back(last);
  }
  for (Operation *dealloc : plain)
    dealloc->erase();
}

/// The value that `buffer` is all of, in the same order.
Value wholeSourceOf(Value buffer) {
  while (isa_and_nonnull<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

/// A buffer that the host supplies is only aligned to its element.
bool reliesOnAlignment(const Carrier &carrier, memref::AllocOp alloc) {
  return alloc.getAlignment().value_or(0) > abi::kAlignment ||
         llvm::any_of(carrier.uses, [](OpOperand *use) {
           Operation *user = use->getOwner();
           return isa<vector::TypeCastOp, memref::AssumeAlignmentOp>(user) ||
                  user->hasAttr("alignment");
         });
}

class Planner {
public:
  Planner(func::FuncOp function, const CallSummaries &summaries, FunctionTraits traits)
      : function(function), traits(traits), flow(function, summaries), lifetimes(function, flow) {}

  void run() {
    if (traits.onlyHostCalls)
      markResults();
    for (Carrier &carrier : flow.carriers())
      if (carrier.isOurs())
        planOwned(carrier);
      else if (auto alloca = carrier.value.getDefiningOp<memref::AllocaOp>())
        planEscapingAlloca(carrier, alloca);
    for (auto &[region, task] : tasks)
      emit(*region, task);

    IRRewriter rewriter(function.getContext());
    for (auto [allocation, replacement] : replacements)
      rewriter.replaceOp(allocation, replacement);
    for (memref::AllocaOp alloca : allocasForHeap) {
      rewriter.setInsertionPoint(alloca);
      rewriter.replaceOpWithNewOp<memref::AllocOp>(
          alloca, alloca.getType(), alloca.getDynamicSizes(), alloca.getSymbolOperands(),
          alloca.getAlignmentAttr());
    }
  }

private:
  struct Task {
    SmallVector<StaticBuffer> staticBuffers;
    SmallVector<Carrier *> heapBuffers;
  };

  Task &taskAround(Value value) { return tasks[taskOf(value.getParentRegion())]; }

  void planOwned(Carrier &carrier) {
    Operation *op = carrier.value.getDefiningOp();
    if (carrier.origin == Carrier::Origin::Allocation && !carrier.returned)
      if (std::optional<StaticBuffer> buffer = describeStatic(op)) {
        bool alone = true;
        buffer->span = lifetimes.spanOf(op);
        for (Carrier *holder : carrier.reach()) {
          buffer->span.extend(lifetimes.spanOf(*holder));
          alone &= !lifetimes.isLiveBefore(*holder, op);
        }
        if ((alone || !lifetimes.repeats(op, taskOf(op->getParentRegion()))) &&
            mayAllocateAhead(*buffer))
          return taskAround(carrier.value).staticBuffers.push_back(*buffer);
      }
    moveToHeap(op);
    taskAround(carrier.value).heapBuffers.push_back(&carrier);
  }

  /// Such a buffer must last as long as the scope that it was allocated in.
  void planEscapingAlloca(Carrier &carrier, memref::AllocaOp alloca) {
    Region *task = taskOf(alloca->getParentRegion());
    Region *scope = alloca->getParentRegion();
    while (scope != task && !scope->getParentOp()->hasTrait<OpTrait::AutomaticAllocationScope>())
      scope = scope->getParentRegion();
    bool endsWithScope = !carrier.freed && !carrier.returned && carrier.targets.empty();
    std::optional<StaticBuffer> buffer = describeStatic(alloca);
    if (endsWithScope && buffer && !lifetimes.repeats(alloca, scope) && mayAllocateAhead(*buffer)) {
      buffer->span = lifetimes.spanOf(*scope);
      return taskAround(carrier.value).staticBuffers.push_back(*buffer);
    }
    moveToHeap(alloca);
    if (endsWithScope && alloca->getBlock() == &scope->front())
      for (Operation *exit : exitsOf(*scope))
        freeBefore(exit, alloca);
  }

  bool mayAllocateAhead(const StaticBuffer &buffer) const {
    // An arena would stay allocated at every level of a recursion.
    if (traits.isRecursive)
      return buffer.bytes <= kRecursiveStackLimits.buffer;
    Block *block = buffer.allocation->getBlock();
    return buffer.bytes <= kMaxSpeculativeBytes || block == &taskOf(block->getParent())->front();
  }

  void moveToHeap(Operation *op) {
    if (auto alloca = dyn_cast<memref::AllocaOp>(op))
      allocasForHeap.push_back(alloca);
  }

  static void freeBefore(Operation *op, Value buffer) {
    OpBuilder builder(op);
    memref::DeallocOp::create(builder, buffer.getLoc(), buffer);
  }

  void emit(Region &region, Task &task) {
    SmallVector<Carrier *> pooled;
    for (Carrier *carrier : task.heapBuffers)
      if (!freeStatically(*carrier))
        pooled.push_back(carrier);
    for (const Pool &pool : groupIntoPools(region, pooled))
      emitPool(region, pool, lifetimes);
    placeStaticBuffers(region, task.staticBuffers);
  }

  /// Handles a buffer that needs no decision at run time.
  bool freeStatically(Carrier &carrier) {
    if (!carrier.targets.empty() || !carrier.sources.empty())
      return false;
    Operation *op = carrier.value.getDefiningOp();
    if (carrier.returned)
      return !lifetimes.repeats(op, &function.getBody()) &&
             llvm::all_of(exitsOf(function.getBody()), [&](Operation *exit) {
               return llvm::any_of(carrier.uses,
                                   [&](OpOperand *use) { return use->getOwner() == exit; });
             });
    ArrayRef<Operation *> last = lifetimes.lastUsers(carrier);
    if (last.size() != 1 || last.front()->getBlock() != op->getBlock() ||
        last.front() == &op->getBlock()->back())
      return false;
    freeBefore(last.front()->getNextNode(), carrier.value);
    return true;
  }

  /// Buffers that may meet in one value share a pool.
  static SmallVector<Pool> groupIntoPools(Region &task, ArrayRef<Carrier *> owners) {
    llvm::EquivalenceClasses<Carrier *> groups;
    SetVector<Carrier *> holders(owners.begin(), owners.end());
    for (size_t i = 0; i < holders.size(); ++i) {
      groups.insert(holders[i]);
      for (Carrier *target : holders[i]->targets)
        if (taskOf(target->value.getParentRegion()) == &task) {
          groups.unionSets(holders[i], target);
          holders.insert(target);
        }
    }
    llvm::MapVector<Carrier *, Pool> pools;
    for (Carrier *owner : owners)
      pools[groups.getLeaderValue(owner)].owners.push_back(owner);
    for (Carrier *holder : holders)
      pools[groups.getLeaderValue(holder)].holders.insert(holder);
    return llvm::to_vector(llvm::make_second_range(pools));
  }

  void placeStaticBuffers(Region &task, MutableArrayRef<StaticBuffer> buffers) {
    StackLimits left = traits.isRecursive ? kRecursiveStackLimits : kStackLimits;
    llvm::sort(buffers, [](const StaticBuffer &a, const StaticBuffer &b) {
      return std::pair(a.bytes, a.span.first) < std::pair(b.bytes, b.span.first);
    });
    auto builder = OpBuilder::atBlockBegin(&task.front());
    for (; !buffers.empty(); buffers = buffers.drop_front()) {
      const StaticBuffer &buffer = buffers.front();
      left.task -= llvm::alignTo(buffer.bytes, buffer.alignment);
      if (buffer.bytes > left.buffer || left.task < 0)
        break;
      Operation *op = buffer.allocation;
      replacements.emplace_back(
          op, memref::AllocaOp::create(builder, op->getLoc(),
                                       cast<MemRefType>(op->getResult(0).getType()),
                                       op->getAttrOfType<IntegerAttr>("alignment")));
    }
    if (buffers.empty())
      return;
    for (auto [buffer, view] : llvm::zip_equal(buffers, emitArena(task, buffers, lifetimes)))
      replacements.emplace_back(buffer.allocation, view);
  }

  /// The host may supply a result's buffer if it is allocated once, returned whole on every path
  /// and never freed.
  void markResults() {
    SmallVector<Operation *> exits = exitsOf(function.getBody());
    for (Carrier &carrier : flow.carriers()) {
      auto alloc = carrier.value.getDefiningOp<memref::AllocOp>();
      if (!alloc || !carrier.returned || carrier.freed || !carrier.targets.empty() ||
          !alloc.getType().getLayout().isIdentity() || reliesOnAlignment(carrier, alloc) ||
          lifetimes.repeats(alloc, &function.getBody()))
        continue;
      for (unsigned position : llvm::seq(function.getNumResults()))
        if (llvm::all_of(exits, [&](Operation *exit) {
              return isa<func::ReturnOp>(exit) &&
                     wholeSourceOf(exit->getOperand(position)) == alloc;
            })) {
          alloc->setAttr(kResultAttr, Builder(alloc).getI64IntegerAttr(position));
          break;
        }
    }
  }

  func::FuncOp function;
  FunctionTraits traits;
  BufferFlow flow;
  Lifetimes lifetimes;
  llvm::MapVector<Region *, Task> tasks;
  /// Applied last, because the analyses point at the old ops.
  SmallVector<std::pair<Operation *, Value>> replacements;
  SmallVector<memref::AllocaOp> allocasForHeap;
};

DenseMap<Operation *, FunctionTraits> findTraits(ModuleOp module) {
  DenseMap<Operation *, FunctionTraits> traits;
  CallGraph graph(module);
  for (auto component = llvm::scc_begin(&std::as_const(graph)); !component.isAtEnd(); ++component)
    for (const CallGraphNode *node : *component)
      if (!node->isExternal())
        traits[node->getCallableRegion()->getParentOp()].isRecursive = component.hasCycle();
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (auto function : module.getOps<func::FuncOp>()) {
    traits[function].onlyHostCalls = function.isPublic() && users.useEmpty(function);
    // What is called through a pointer may call itself.
    traits[function].isRecursive |=
        !llvm::all_of(users.getUsers(function), llvm::IsaPred<func::CallOp>);
  }
  return traits;
}

struct PlanMemoryPass : PassWrapper<PlanMemoryPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PlanMemoryPass)
  StringRef getArgument() const override { return "rt-plan-memory"; }

  void runOnOperation() override {
    CallSummaries summaries = summarizeCalls(getOperation());
    DenseMap<Operation *, FunctionTraits> traits = findTraits(getOperation());
    IRRewriter rewriter(&getContext());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isDeclaration() || function->hasAttr(kKernelAttr))
        continue;
      (void)eraseUnreachableBlocks(rewriter, function.getBody());
      dropPlainDeallocs(function, summaries);
      Planner(function, summaries, traits[function]).run();
    }
  }
};

} // namespace

std::unique_ptr<Pass> createPlanMemoryPass() { return std::make_unique<PlanMemoryPass>(); }

} // namespace rt
