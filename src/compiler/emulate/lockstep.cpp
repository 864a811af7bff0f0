// Cuts a kernel wherever its threads meet, and runs each piece for all of them before the next.
// A branch or a loop around a meeting runs once for the workgroup, with a mask of those inside it.
//
//   a; scf.if %c { b; gpu.barrier; c }
//     ==>  for each thread { a; mask[thread] = %c }
//          scf.if any(mask) { for each of mask { b }; rt.check all(mask); for each of mask { c } }

#include "artifact/abi.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/emulate/workgroup.h"
#include "compiler/lower/loops.h"

#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CFGToSCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using rt::lower::collect;
using rt::lower::Emitter;

namespace rt::emulate {
namespace {

using arith::CmpIPredicate;
using Ops = llvm::iterator_range<Block::iterator>;

/// Each thread may have bounds of its own.
void turnIntoWhile(scf::ForOp loop) {
  Emitter emit(loop);
  const CmpIPredicate below = loop.getUnsignedCmp() ? CmpIPredicate::ult : CmpIPredicate::slt;
  Value zero = arith::ConstantOp::create(emit, emit.getZeroAttr(loop.getStep().getType()));
  ir::CheckOp::create(emit, emit.createOrFold<arith::CmpIOp>(below, zero, loop.getStep()),
                      "scf.for: the step is %d, but must be positive", loop.getStep());
  lower::toWhile(loop);
}

/// Leaves only one-block branches and scf.while around the places where threads meet.
LogicalResult simplifyControlFlow(Operation *kernel) {
  for (auto scope : collect<scf::ExecuteRegionOp>(kernel)) {
    if (scope.getRegion().hasOneBlock() || !holdsCollective(scope))
      continue;
    IRRewriter rewriter(scope);
    (void)eraseUnreachableBlocks(rewriter, scope.getRegion());
    ControlFlowToSCFTransformation lifting;
    DominanceInfo dominance;
    if (failed(transformCFGToSCF(scope.getRegion(), lifting, dominance)))
      return failure();
  }
  for (auto loop : collect<scf::ForOp>(kernel))
    if (holdsCollective(loop))
      turnIntoWhile(loop);

  const WalkResult result = kernel->walk([&](Operation *op) -> WalkResult {
    for (Operation *around = op; isCollective(op) && around != kernel;) {
      const bool isOneBlock = around->getParentRegion()->hasOneBlock();
      around = around->getParentOp();
      if (!isOneBlock || !isa<scf::IfOp, scf::IndexSwitchOp, scf::WhileOp, scf::ExecuteRegionOp,
                              memref::AllocaScopeOp>(around))
        return emitError(op->getLoc()) << "'" << op->getName() << "' inside '" << around->getName()
                                       << "' cannot run on the CPU";
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Finds the values that a run of ops makes for later ones.
class LaterUses {
public:
  explicit LaterUses(Ops ops) : block_(ops.begin()->getBlock()) {
    for (Operation &op : llvm::reverse(ops)) {
      inRun_.insert(&op);
      for (Value result : op.getResults())
        if (llvm::any_of(result.getUsers(), [&](Operation *user) { return isLater(result, user); }))
          values_.insert(result);
    }
  }

  bool contains(Value value) const { return values_.contains(value); }

private:
  /// A value also lives on in what is recomputed from it, and a buffer in any that may be its view.
  bool isLater(Value value, Operation *user) const {
    const auto isBuffer = [](Value other) { return isa<BaseMemRefType>(other.getType()); };
    Operation *owner = block_->findAncestorOpInBlock(*user);
    return !inRun_.contains(owner) || llvm::any_of(owner->getResults(), [&](Value result) {
      return contains(result) && (isRecomputed(owner) || (isBuffer(value) && isBuffer(result)));
    });
  }

  Block *block_;
  DenseSet<Operation *> inRun_;
  DenseSet<Value> values_;
};

class Lockstep {
public:
  explicit Lockstep(Workgroup &group) : group_(group), emit_(group.emit()) {}

  /// All but the terminator.
  void runBlock(Block &block, Value mask) {
    for (Block::iterator next = block.begin(), end = std::prev(block.end()); next != end;) {
      const auto meeting =
          std::find_if(next, end, [](Operation &op) { return holdsCollective(&op); });
      if (next != meeting)
        runAlone({next, meeting}, mask);
      if (meeting == end)
        return;
      emit_.setLoc(meeting->getLoc());
      if (isCollective(&*meeting))
        emitCollective(group_, &*meeting, mask);
      else if (auto loop = dyn_cast<scf::WhileOp>(*meeting))
        runLoop(loop, mask);
      else
        runBranches(&*meeting, mask);
      next = std::next(meeting);
    }
  }

private:
  void runAlone(Ops ops, Value mask) {
    const LaterUses later(ops);
    group_.forEachThread(mask, [&](Turn &turn) {
      for (Operation &op : ops) {
        if (auto buffer = dyn_cast<memref::AllocaOp>(op); buffer && later.contains(buffer)) {
          keepPrivateBuffer(turn, buffer);
          continue;
        }
        turn.run(&op);
        for (Value result : op.getResults())
          if (later.contains(result) && !isRecomputed(&op))
            turn.keep(result, turn.get(result));
      }
    });
  }

  /// The stack would give all threads the same bytes.
  void keepPrivateBuffer(Turn &turn, memref::AllocaOp buffer) {
    constexpr int64_t kMaxElements = int64_t{1} << 24;
    MemRefType type = buffer.getType();
    int64_t count = 1;
    for (const int64_t size : type.getShape())
      count = std::min(count * std::clamp<int64_t>(size, 0, kMaxElements), kMaxElements);
    if (!type.hasStaticShape() || count == kMaxElements || !type.getLayout().isIdentity()) {
      const auto own = [&](ValueRange originals) {
        return llvm::map_to_vector(originals, [&](Value original) { return turn.get(original); });
      };
      Value block =
          memref::AllocOp::create(emit_, type, own(buffer.getDynamicSizes()),
                                  own(buffer.getSymbolOperands()), buffer.getAlignmentAttr());
      turn.define(buffer, block);
      return turn.keep(buffer, block);
    }
    const auto bytes = static_cast<int64_t>(
        llvm::alignTo(count * lower::storageSize(type.getElementType()), abi::kAlignment));
    Value all = group_.newBytes(bytes, type.getMemorySpace());
    group_.derive(buffer, [&group = group_, all, type, bytes](Value thread) -> Value {
      Value start = arith::MulIOp::create(group.emit(), thread, group.constant(bytes));
      return memref::ViewOp::create(group.emit(), type, all, start, ValueRange());
    });
  }

  /// The threads of `mask` for which `condition` holds.
  Value narrow(Value mask, function_ref<Value(Turn &)> condition) {
    Value narrowed = group_.newArray(emit_.getI1Type());
    group_.forEachThread(
        nullptr, [&](Turn &turn) { group_.store(boolean(false), narrowed, turn.thread()); });
    group_.forEachThread(
        mask, [&](Turn &turn) { group_.store(condition(turn), narrowed, turn.thread()); });
    return narrowed;
  }

  Value boolean(bool value) { return arith::ConstantIntOp::create(emit_, value, 1); }

  Value any(Value mask) {
    const auto step = [&](Value thread, ValueRange found) {
      return SmallVector<Value>{arith::OrIOp::create(emit_, found[0], group_.load(mask, thread))};
    };
    return group_.fold(group_.constant(0), group_.size(), boolean(false), step)[0];
  }

  Value takesBranch(Turn &turn, Operation *op, Region &region) {
    if (auto choice = dyn_cast<scf::IfOp>(op))
      return arith::CmpIOp::create(emit_, CmpIPredicate::eq, turn.get(choice.getCondition()),
                                   boolean(&region == &choice.getThenRegion()));
    Value takes = boolean(true);
    if (auto choice = dyn_cast<scf::IndexSwitchOp>(op))
      for (auto [value, handler] : llvm::zip_equal(choice.getCases(), choice.getCaseRegions())) {
        Value matches = arith::CmpIOp::create(
            emit_, &handler == &region ? CmpIPredicate::eq : CmpIPredicate::ne,
            turn.get(choice.getArg()), group_.constant(value));
        takes = arith::AndIOp::create(emit_, takes, matches);
      }
    return takes;
  }

  void runBranches(Operation *op, Value mask) {
    for (Region &region : op->getRegions()) {
      if (region.empty())
        continue;
      Value inside = narrow(mask, [&](Turn &turn) { return takesBranch(turn, op, region); });
      const OpBuilder::InsertionGuard guard(emit_);
      emit_.setInsertionPoint(scf::IfOp::create(emit_, any(inside)).thenYield());
      runBlock(region.front(), inside);
      pass(inside, region.front().back().getOperands(), op->getResults());
    }
  }

  void runLoop(scf::WhileOp loop, Value mask) {
    Value inside = narrow(mask, [&](Turn &turn) {
      turn.pass(loop.getInits(), loop.getBeforeArguments());
      return boolean(true);
    });
    const auto before = [&](OpBuilder &, Location, ValueRange) {
      runBlock(*loop.getBeforeBody(), inside);
      scf::ConditionOp test = loop.getConditionOp();
      group_.forEachThread(inside, [&](Turn &turn) {
        group_.store(turn.get(test.getCondition()), inside, turn.thread());
        turn.pass(test.getArgs(), loop.getAfterArguments());
      });
      scf::ConditionOp::create(emit_, any(inside), ValueRange());
    };
    const auto after = [&](OpBuilder &, Location, ValueRange) {
      runBlock(*loop.getAfterBody(), inside);
      pass(inside, loop.getYieldOp().getOperands(), loop.getBeforeArguments());
      scf::YieldOp::create(emit_);
    };
    scf::WhileOp::create(emit_, TypeRange(), ValueRange(), before, after);
    pass(mask, loop.getAfterArguments(), loop.getResults());
  }

  void pass(Value mask, ValueRange from, ValueRange to) {
    if (!from.empty())
      group_.forEachThread(mask, [&](Turn &turn) { turn.pass(from, to); });
  }

  Workgroup &group_;
  Emitter &emit_;
};

} // namespace

LogicalResult runInLockstep(Operation *kernel, Value thread, Value size, int64_t lanes) {
  if (failed(simplifyControlFlow(kernel)))
    return failure();
  Workgroup group(kernel, thread, size, lanes);
  Lockstep(group).runBlock(kernel->getRegion(0).front(), nullptr);
  if (group.hasFailed())
    return failure();
  kernel->erase();
  return success();
}

} // namespace rt::emulate
