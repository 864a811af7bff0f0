// The threads of a warp do not run in step, so a shuffle names the lanes that it waits for. Too
// many hang it, and too few give wrong numbers, as `activemask` may. The right ones are those that
// took the same branches, which votes find out:
//
//   if (c) shuffle(-1, ...)  ==>  saved |= mask; votes = ballot(mask, c)
//                                 mask = c ? votes : mask & ~votes
//                                 if (c) shuffle(mask, ...)
//                                 mask |= saved; saved = 0

#include "rewrites.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/LowerSwitch.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

namespace rt::backends::cuda {
namespace {

bool isShuffle(const Instruction &instruction) {
  const auto *call = dyn_cast<IntrinsicInst>(&instruction);
  return call && call->getIntrinsicID() == Intrinsic::nvvm_shfl_sync_idx_i32;
}

class LaneMasks {
public:
  explicit LaneMasks(Function &kernel) : kernel_(kernel) {}

  /// `join` is where the branch's paths meet again, or null if they never do.
  void splitAt(BranchInst &branch, BasicBlock *join) {
    IRBuilder<> builder(&branch);
    Value *mask = load(builder, maskSlot());
    if (join) {
      AllocaInst *&saved = savedFor_[join];
      saved = saved ? saved : newSlot(0);
      // In a loop, the first mask holds the later ones.
      builder.CreateStore(builder.CreateOr(load(builder, saved), mask), saved);
    }
    Value *taken = branch.getCondition();
    Value *votes = builder.CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync, {mask, taken});
    Value *others = builder.CreateAnd(mask, builder.CreateNot(votes));
    builder.CreateStore(builder.CreateSelect(taken, votes, others), maskSlot());
  }

  void applyToShuffles(DominatorTree &dominators) {
    if (slots_.empty())
      return;
    for (auto [join, saved] : savedFor_) {
      IRBuilder<> builder(join, join->getFirstInsertionPt());
      Value *mask = load(builder, maskSlot());
      builder.CreateStore(builder.CreateOr(mask, load(builder, saved)), maskSlot());
      builder.CreateStore(builder.getInt32(0), saved);
    }
    for (Instruction &shuffle : make_filter_range(instructions(kernel_), isShuffle)) {
      IRBuilder<> builder(&shuffle);
      shuffle.setOperand(0, load(builder, maskSlot()));
    }
    PromoteMemToReg(slots_, dominators);
  }

private:
  static Value *load(IRBuilder<> &builder, AllocaInst *slot) {
    return builder.CreateLoad(builder.getInt32Ty(), slot);
  }
  AllocaInst *newSlot(uint32_t start) {
    IRBuilder<> builder(&kernel_.getEntryBlock().front());
    AllocaInst *slot = slots_.emplace_back(builder.CreateAlloca(builder.getInt32Ty()));
    builder.CreateStore(builder.getInt32(start), slot);
    return slot;
  }
  AllocaInst *maskSlot() { return slots_.empty() ? newSlot(~0U) : slots_.front(); }

  Function &kernel_;
  SmallVector<AllocaInst *> slots_;
  MapVector<BasicBlock *, AllocaInst *> savedFor_;
};

bool shufflesBetween(BasicBlock &fork, BasicBlock *join) {
  df_iterator_default_set<BasicBlock *> seen;
  if (join)
    seen.insert(join);
  for (BasicBlock *side : successors(&fork))
    for (BasicBlock *block : depth_first_ext(side, seen))
      if (any_of(*block, isShuffle))
        return true;
  return false;
}

} // namespace

void narrowShuffleMasks(Function &kernel, TargetMachine &machine) {
  if (none_of(instructions(kernel), isShuffle))
    return;
  LoopAnalysisManager loops;
  FunctionAnalysisManager analyses;
  CGSCCAnalysisManager callGraphs;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(analyses);
  builder.crossRegisterProxies(loops, analyses, callGraphs, modules);
  analyses.invalidate(kernel, LowerSwitchPass().run(kernel, analyses));

  UniformityInfo &uniformity = analyses.getResult<UniformityInfoAnalysis>(kernel);
  const PostDominatorTree postDominators(kernel);
  LaneMasks masks(kernel);
  for (BasicBlock &block : kernel) {
    auto *branch = dyn_cast<BranchInst>(block.getTerminator());
    if (!branch || !branch->isConditional() || !uniformity.hasDivergentTerminator(block))
      continue;
    BasicBlock *join = postDominators.getNode(&block)->getIDom()->getBlock();
    if (shufflesBetween(block, join))
      masks.splitAt(*branch, join);
  }
  masks.applyToShuffles(analyses.getResult<DominatorTreeAnalysis>(kernel));
}

} // namespace rt::backends::cuda
