#include "compiler/device/barrier_control.h"

#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CFGToSCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace rt::device {
namespace {

bool holdsBarrier(Operation *root) {
  const auto visit = [](Operation *op) {
    return isa<gpu::BarrierOp, gpu::AllReduceOp>(op) ? WalkResult::interrupt()
                                                     : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

/// Whether the values follow from the kernel's arguments and ids by arithmetic that no fault
/// changes.
bool areUntouchedByFaults(ValueRange values) {
  SetVector<Value> sources(values.begin(), values.end());
  for (size_t next = 0; next < sources.size(); ++next) {
    Value value = sources[next];
    Operation *op = value.getDefiningOp();
    if (!op) {
      if (auto loop = scf::getForInductionVarOwner(value))
        sources.insert_range(loop->getOperands().take_front(loop.getNumControlOperands()));
      else if (!value.getParentBlock()->isEntryBlock() ||
               !isa<gpu::GPUFuncOp>(value.getParentBlock()->getParentOp()))
        return false;
      continue;
    }
    // A failed thread divides by 1 in the place of a negative number.
    const bool mayDivideOtherwise =
        isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp>(op) &&
        !matchPattern(op->getOperand(1), m_Constant());
    if (op->getNumRegions() != 0 || !isMemoryEffectFree(op) || mayDivideOtherwise)
      return false;
    sources.insert_range(op->getOperands());
  }
  return true;
}

} // namespace

LogicalResult structureAroundBarriers(gpu::GPUFuncOp kernel) {
  IRRewriter rewriter(kernel);
  (void)eraseUnreachableBlocks(rewriter, kernel.getBody());
  SmallVector<Operation *> scopes;
  kernel.walk([&](Operation *op) {
    if (isa<gpu::GPUFuncOp, scf::ExecuteRegionOp>(op) && !op->getRegion(0).hasOneBlock() &&
        holdsBarrier(op))
      scopes.push_back(op);
  });
  for (Operation *op : scopes) {
    ControlFlowToSCFTransformation lifting;
    DominanceInfo dominance;
    if (failed(transformCFGToSCF(op->getRegion(0), lifting, dominance)))
      return failure();
  }
  return success();
}

bool mayStrandThreads(Operation *op) {
  if (!isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp>(op) || !holdsBarrier(op))
    return false;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return !areUntouchedByFaults(loop.getInductionVar());
  return isa<scf::WhileOp>(op) || !areUntouchedByFaults(op->getOperands());
}

} // namespace rt::device
