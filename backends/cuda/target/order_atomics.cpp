// LLVM 22's back end drops the ordering of an `atomicrmw`, so fences say it.
//
//   atomicrmw add ptr %p, i32 1 acq_rel  ==>  fence release; atomicrmw ... monotonic; fence acquire

#include "rewrites.h"

#include "compiler/device/llvm_target.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"

using namespace llvm;

namespace rt::backends::cuda {
namespace {

/// PTX has no atomics on a thread's own memory, and needs none.
void makePlain(Instruction &atomic) {
  if (auto *update = dyn_cast<AtomicRMWInst>(&atomic))
    lowerAtomicRMWInst(update);
  else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&atomic))
    lowerAtomicCmpXchgInst(exchange);
  else if (auto *load = dyn_cast<LoadInst>(&atomic))
    load->setAtomic(AtomicOrdering::NotAtomic);
}

void moveOrderingToFences(AtomicRMWInst &update) {
  IRBuilder<> builder(&update);
  if (isReleaseOrStronger(update.getOrdering()))
    builder.CreateFence(AtomicOrdering::AcquireRelease, update.getSyncScopeID());
  builder.SetInsertPoint(update.getNextNode());
  if (isAcquireOrStronger(update.getOrdering()) && !update.use_empty())
    builder.CreateFence(AtomicOrdering::AcquireRelease, update.getSyncScopeID());
  update.setOrdering(AtomicOrdering::Monotonic);
}

} // namespace

void orderAtomics(Function &kernel) {
  SmallVector<Instruction *> atomics;
  for (Instruction &instruction : instructions(kernel))
    if (instruction.isAtomic() && !isa<FenceInst>(instruction))
      atomics.push_back(&instruction);
  for (Instruction *atomic : atomics) {
    const Value *address = atomic->getOperand(isa<StoreInst>(atomic) ? 1 : 0);
    if (isa<AllocaInst>(getUnderlyingObject(address, /*MaxLookup=*/0))) {
      makePlain(*atomic);
      continue;
    }
    // Only the device's own threads share its memory while a kernel runs.
    const bool isInWorkgroup =
        address->getType()->getPointerAddressSpace() == device::kWorkgroupSpace;
    setAtomicSyncScopeID(
        atomic, kernel.getContext().getOrInsertSyncScopeID(isInWorkgroup ? "block" : "device"));
    if (auto *update = dyn_cast<AtomicRMWInst>(atomic))
      moveOrderingToFences(*update);
  }
}

} // namespace rt::backends::cuda
