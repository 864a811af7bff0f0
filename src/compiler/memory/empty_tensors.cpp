// Decides what stands behind each `tensor.empty`.
//
//   %e = tensor.empty()                          %e = tensor.extract_slice %t[%i] [8] [1]
//   %f = linalg.fill outs(%e)               =>   %f = linalg.fill outs(%e)
//   tensor.insert_slice %f into %t[%i] [8] [1]   tensor.insert_slice %f into %t[%i] [8] [1]
//
// Upstream's eliminate-empty-tensors analyzes the whole module first, which doubles the time to
// bufferize, and does nothing where the destination is made after the producer, as in a concat.
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/SubsetOpInterface.h"

using namespace mlir;

namespace rt {
namespace {

constexpr int kMaxHoistingDepth = 8;

/// The use of a `tensor.empty` that begins the chain of updates that ends in `value`, or null.
OpOperand *findEmptyStart(Value value) {
  while (OpOperand *operand = updatedOperand(value)) {
    value = operand->get();
    if (value.getDefiningOp<tensor::EmptyOp>())
      return operand;
  }
  return nullptr;
}

/// Ops that can move up without parting the linalg ops that rt-cpu fuses when they are adjacent.
bool isCheapToHoist(Operation *op) {
  if (isa<tensor::EmptyOp, tensor::DimOp, tensor::InsertSliceOp, tensor::ExtractSliceOp,
          affine::AffineApplyOp, affine::AffineMinOp>(op))
    return true;
  return isa<arith::ArithDialect>(op->getDialect()) && isPure(op);
}

/// Lists, in order, the ops that must move before `point` for `value` to be known there.
bool planHoisting(Value value, Operation *point, DominanceInfo &dominance,
                  SetVector<Operation *> &moved, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (dominance.properlyDominates(value, point) || moved.contains(op))
    return true;
  if (!op || op->getBlock() != point->getBlock() || op == point || !isCheapToHoist(op) ||
      depth == kMaxHoistingDepth)
    return false;
  for (Value operand : op->getOperands())
    if (!planHoisting(operand, point, dominance, moved, depth + 1))
      return false;
  moved.insert(op);
  return true;
}

void computeInDestination(SubsetInsertionOpInterface insertion, DominanceInfo &dominance) {
  OpOperand *start = findEmptyStart(insertion.getSourceOperand().get());
  if (!start)
    return;
  Operation *producer = start->getOwner();
  Operation *inserter = insertion;
  if (isa<tensor::ParallelInsertSliceOp>(inserter))
    inserter = inserter->getParentOp();
  // What is made once and inserted many times needs a buffer of its own.
  if (producer->getBlock() != inserter->getBlock())
    return;

  SetVector<Operation *> moved;
  for (Value needed : insertion.getValuesNeededToBuildSubsetExtraction())
    if (!planHoisting(needed, producer, dominance, moved))
      return;
  for (Operation *op : moved)
    op->moveBefore(producer);
  OpBuilder builder(producer);
  Value slice = insertion.buildSubsetExtraction(builder, insertion.getLoc());
  if (!slice)
    return;
  if (slice.getType() != start->get().getType())
    slice = tensor::CastOp::create(builder, insertion.getLoc(), start->get().getType(), slice);
  start->set(slice);
}

} // namespace

OpOperand *updatedOperand(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result || !isTensor(value.getType()))
    return nullptr;
  if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
    return loop.getTiedLoopInit(result);
  if (auto op = dyn_cast<DestinationStyleOpInterface>(result.getOwner());
      op && !isa<bufferization::MaterializeInDestinationOp>(op))
    return op.getTiedOpOperand(result);
  return nullptr;
}

Value startOfUpdates(Value value) {
  while (OpOperand *updated = updatedOperand(value))
    value = updated->get();
  return value;
}

void unshareEmptyTensors(func::FuncOp function) {
  SmallVector<tensor::EmptyOp> empties;
  function.walk([&](tensor::EmptyOp op) { empties.push_back(op); });
  for (tensor::EmptyOp empty : empties) {
    for (OpOperand &use : llvm::make_early_inc_range(empty->getUses())) {
      Operation *user = use.getOwner();
      // Slices and their insertions only cancel out on one tensor.
      if (empty->hasOneUse() || !isa<linalg::LinalgOp, scf::ForOp, scf::ForallOp>(user))
        continue;
      OpBuilder builder(user);
      use.set(builder.clone(*empty)->getResult(0));
    }
  }
}

void computeInDestinations(func::FuncOp function) {
  SmallVector<SubsetInsertionOpInterface> insertions;
  function.walk([&](Operation *op) {
    if (isa<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp,
            bufferization::MaterializeInDestinationOp>(op))
      insertions.push_back(cast<SubsetInsertionOpInterface>(op));
  });
  DominanceInfo dominance(function);
  for (SubsetInsertionOpInterface insertion : insertions)
    computeInDestination(insertion, dominance);
}

} // namespace rt
