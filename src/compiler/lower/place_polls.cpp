// Decides where code polls, from an estimate of the ops that each loop and function runs.
//
//   a short loop                               nowhere
//   an innermost loop that walks a buffer      nowhere: the buffer ends it
//   another loop with a light body             between long stretches of iterations
//   a loop with a heavy body, or recursion     once each time round
//   a kernel's own loops                       only where no one buffer bounds them
//
// It works on branches, since a user's pipeline may have lowered any loop to them.

#include "artifact/polling.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/polls.h"
#include "compiler/lower/records.h"
#include "compiler/lower/symbols.h"
#include "compiler/stages.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/PostOrderIterator.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Next to a body of this many ops, a poll is nothing.
constexpr int64_t kHeavyBody = 2048;
constexpr int64_t kGuessedTrips = 64;
constexpr int64_t kLibmCallWork = 100;
/// Of a host function, a copy or a launch.
constexpr int64_t kUnseenWork = abi::kFullFuel / 32;
/// Some milliseconds: what a kernel may run in one go.
constexpr int64_t kMostWork = abi::kFullFuel * 64;
/// So few trips are a window or a tile, which multiplies the work on a buffer by little.
constexpr uint64_t kFewTrips = 16;

/// Ops that no poll has paid for.
struct Work {
  int64_t ops = 0;
  /// False if it holds a guess, or a poll.
  bool isExact = true;

  Work &operator+=(Work other) {
    ops = std::min(ops + other.ops, kMostWork);
    isExact &= other.isExact;
    return *this;
  }
  Work times(uint64_t trips) const {
    const auto limited = static_cast<int64_t>(std::min<uint64_t>(trips, kMostWork));
    return {std::min(ops * limited, kMostWork), isExact};
  }
};

/// What is left of code that polls for itself.
constexpr Work kPolledWork{16, false};

struct Origin {
  bool isKernel = false;
  /// Its tensors bound all of its loops, whatever their form, and its tasks are cut by work.
  bool isSparse = false;
  /// The engine polls between the iterations of its outermost loop.
  bool isTask = false;
};

/// Plans for all of a function's loops, and only then changes them.
class LoopPoller {
public:
  LoopPoller(Region &body, Origin origin, function_ref<Work(Block *)> workOfBlock)
      : body_(body), origin_(origin), workOfBlock_(workOfBlock) {
    loops_.emplace(dominance_.getDomTree(&body));
    bool changed = false;
    for (CFGLoop *loop : loops_->getLoopsInPreorder())
      changed |= addPreheader(*loop);
    if (changed) {
      dominance_.invalidate();
      loops_.emplace(dominance_.getDomTree(&body));
    }
  }

  Work run(PollEmitter &polls) {
    Work work = planIrreducibleCycles();
    for (Block &block : body_)
      if (!loops_->getLoopFor(&block))
        work += workOfBlock_(&block);
    for (CFGLoop *loop : *loops_)
      work += plan(*loop);

    for (auto [block, ops] : atEnds_)
      polls.pollAtEnd(block, ops);
    for (const Prepaid &one : prepaid_)
      polls.pollBefore(*one.loop, one.counted, one.workPerTrip, one.extra);
    for (const Stretched &one : stretched_) {
      if (one.counted)
        polls.pollBetweenStretches(*one.loop, *one.counted, one.workPerTrip);
      else
        polls.pollOnCountdown(*one.loop, one.workPerTrip);
    }
    return work;
  }

private:
  /// The addresses that move with every loop of a nest. Any of their buffers bounds the nest.
  using Walk = SmallVector<Value>;
  struct Prepaid {
    const CFGLoop *loop;
    CountedLoop counted;
    int64_t workPerTrip;
    int64_t extra;
  };
  struct Stretched {
    const CFGLoop *loop;
    std::optional<CountedLoop> counted;
    int64_t workPerTrip;
  };

  /// A cycle with two ways in is no loop to the analysis.
  Work planIrreducibleCycles() {
    Work work;
    DenseSet<Block *> earlier;
    for (Block *block : llvm::ReversePostOrderTraversal<Block *>(&body_.front())) {
      earlier.insert(block);
      if (llvm::any_of(block->getSuccessors(), [&](Block *next) {
            return earlier.contains(next) && !dominance_.dominates(next, block);
          })) {
        atEnds_.emplace_back(block, kHeavyBody / 8);
        work += kPolledWork;
      }
    }
    return work;
  }

  Work plan(const CFGLoop &loop) {
    const size_t firstPrepaid = prepaid_.size();
    Work body;
    for (Block *block : loop.getBlocks())
      if (loops_->getLoopFor(block) == &loop)
        body += workOfBlock_(block);
    for (CFGLoop *inner : loop)
      body += plan(*inner);

    const std::optional<CountedLoop> counted = CountedLoop::of(loop);
    const std::optional<uint64_t> trips = counted ? counted->mostTrips() : std::nullopt;
    Work total = body.times(trips.value_or(kGuessedTrips));
    total.isExact &= trips.has_value();
    if (origin_.isKernel && (counted || origin_.isSparse) && !addressesIn(loop).empty()) {
      if (isLeftBareInKernel(loop, counted, total))
        return total;
      walks_.erase(&loop);
      pollEachIteration(loop, body.isExact ? body.ops : std::min(body.ops, kUnseenWork), {});
      return kPolledWork;
    }
    if (trips && total.ops < abi::kFullFuel)
      return total;
    if (!body.isExact || body.ops >= kHeavyBody) {
      pollEachIteration(loop, body.ops, MutableArrayRef(prepaid_).drop_front(firstPrepaid));
      return kPolledWork;
    }

    if (!loop.isInnermost() || !walksMemory(loop, dominance_))
      stretched_.push_back({&loop, counted, body.ops});
    if (!counted || trips || loop.isOutermost())
      return total;
    prepaid_.push_back({&loop, *counted, body.ops, 0});
    return kPolledWork;
  }

  /// A poll anywhere in a function disturbs the allocation of its registers, so a kernel has one
  /// only where it could otherwise run for longer than a pass over a buffer.
  bool isLeftBareInKernel(const CFGLoop &loop, const std::optional<CountedLoop> &counted,
                          Work total) {
    if (loop.isOutermost() && origin_.isTask)
      return true;
    if (origin_.isSparse)
      return loop.isInnermost() || !loop.isOutermost();
    SmallVector<Walk> walks;
    for (CFGLoop *inner : loop)
      llvm::append_range(walks, walks_.lookup(inner));
    const bool isFew = counted->mostTrips().value_or(UINT64_MAX) <= kFewTrips &&
                       (!total.isExact || total.ops < abi::kFullFuel);
    if (!isFew) {
      if (walks.empty())
        walks.push_back(addressesIn(loop));
      const SetVector<Value> moving = dependentsOf(counted->counter, loop);
      for (Walk &walk : walks)
        llvm::erase_if(walk, [&](Value address) { return !moving.contains(address); });
    }
    walks_[&loop] = walks;
    return (total.isExact && total.ops < kMostWork) ||
           llvm::none_of(walks, [](const Walk &walk) { return walk.empty(); });
  }

  /// A poll that an inner loop has before it serves too.
  void pollEachIteration(const CFGLoop &loop, int64_t work, MutableArrayRef<Prepaid> inner) {
    for (Prepaid &one : inner) {
      if (runsEachIteration(loop, entranceOf(*one.loop)->getBlock(), dominance_)) {
        one.extra += work;
        return;
      }
    }
    // After the header's test, if the body starts at one block, so that LLVM can rotate the loop.
    Block *block = loop.getHeader();
    for (Block *next : block->getSuccessors())
      if (loops_->getLoopFor(next) == &loop && runsEachIteration(loop, next, dominance_))
        block = next;
    atEnds_.emplace_back(block, work);
  }

  Region &body_;
  Origin origin_;
  function_ref<Work(Block *)> workOfBlock_;
  DominanceInfo dominance_;
  std::optional<CFGLoopInfo> loops_;
  SmallVector<std::pair<Block *, int64_t>> atEnds_;
  SmallVector<Prepaid> prepaid_;
  /// For each of a kernel's loops, one for each nest of long loops that it holds.
  DenseMap<const CFGLoop *, SmallVector<Walk>> walks_;
  SmallVector<Stretched> stretched_;
};

/// Visits callees before their callers.
class ModulePoller {
public:
  explicit ModulePoller(ModuleOp module) : symbols_(module), polls_(symbols_) {
    for (Operation &owner : *module.getBody())
      forEachReference(&owner, [&](Operation *use, StringAttr name) {
        if (isa<ir::ParallelForOp>(use) && owner.hasAttr(kKernelAttr))
          kernelTasks_.insert(symbols_.lookup(name));
        else if (!isDirectCall(use))
          calledByAddress_.insert(symbols_.lookup(name));
      });
  }

  Work visit(LLVM::LLVMFuncOp function) {
    if (auto [known, isNew] = work_.try_emplace(function); !isNew) {
      if (!known->second)
        recursive_.insert(function);
      return known->second.value_or(kPolledWork);
    }
    // A variadic function whose address is taken has no way to fail.
    if (function.isVarArg() && calledByAddress_.contains(function))
      return *(work_[function] = Work{kUnseenWork, false});

    bool calls = false;
    const auto workOfBlock = [&](Block *block) {
      Work work;
      for (Operation &op : *block) {
        calls |= isa<LLVM::CallOp, LLVM::InvokeOp>(op);
        work += workOf(&op);
      }
      return work;
    };
    const bool isTask = kernelTasks_.contains(function);
    const Origin origin{isTask || function->hasAttr(kKernelAttr),
                        userNameOf(function).getValue().starts_with("rt.sparse."), isTask};
    Work work = function.getBody().hasOneBlock()
                    ? workOfBlock(&function.front())
                    : LoopPoller(function.getBody(), origin, workOfBlock).run(polls_);
    if (origin.isKernel) {
      work.ops = work.isExact ? work.ops : std::min(work.ops, kUnseenWork);
    } else if (calls && (recursive_.contains(function) || calledByAddress_.contains(function) ||
                         work.ops >= abi::kFullFuel)) {
      polls_.pollAtEnd(&function.front(), work.ops);
      work = kPolledWork;
    }
    return *(work_[function] = work);
  }

private:
  Work workOf(Operation *op) {
    if (isa<LLVM::ConstantOp, LLVM::PoisonOp, LLVM::InsertValueOp, LLVM::ExtractValueOp>(op))
      return {};
    if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCalleeAttr()) {
      auto callee = symbols_.lookup<LLVM::LLVMFuncOp>(call.getCalleeAttr().getAttr());
      if (callee && !callee.isExternal())
        return visit(callee);
      if (!call.getCallee()->starts_with("__rt_"))
        return {kLibmCallWork};
    }
    if (isa<LLVM::MemcpyOp, LLVM::MemmoveOp, LLVM::MemsetOp>(op)) {
      constexpr uint64_t kBytesPerOp = 16;
      APInt bytes;
      if (matchPattern(op->getOperand(2), m_ConstantInt(&bytes)))
        return Work{1}.times(bytes.getLimitedValue() / kBytesPerOp + 1);
      return {kUnseenWork, false};
    }
    if (isa<LLVM::CallOp, LLVM::InvokeOp, ir::ParallelForOp, ir::CallImportOp, ir::LaunchOp>(op))
      return {kUnseenWork, false};
    return {1};
  }

  SymbolTable symbols_;
  PollEmitter polls_;
  DenseSet<Operation *> kernelTasks_;
  DenseSet<Operation *> calledByAddress_;
  DenseSet<Operation *> recursive_;
  /// Empty while the function is being visited.
  DenseMap<Operation *, std::optional<Work>> work_;
};

} // namespace

void placePolls(ModuleOp module) {
  ModulePoller poller(module);
  for (auto function : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>()))
    if (!function.isExternal())
      poller.visit(function);
}

} // namespace rt::lower
