// Hands a tensor over through its buffer, where One-Shot Bufferize should not follow it:
//
//   %b = bufferization.to_buffer %t
//   %u = bufferization.to_tensor %b restrict writable
//
// The analysis counts `to_buffer` as a write, so it copies %t if anything else still needs it, and
// %u is then alone with its buffer.
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Analysis/Liveness.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace rt {
namespace {

/// The analysis takes time cubic in the number of values that share a buffer.
constexpr int kMaxChainLength = 24;

Type bufferTypeOf(Type tensor) {
  return getMemRefTypeWithStaticIdentityLayout(cast<TensorType>(tensor));
}

/// Upstream cannot copy an unranked tensor, so those are only lent.
bool canOwn(Type tensor) { return isa<RankedTensorType>(tensor); }

Value giveUp(OpBuilder &builder, Location loc, Value tensor) {
  return ToBufferOp::create(builder, loc, bufferTypeOf(tensor.getType()), tensor,
                            /*read_only=*/!canOwn(tensor.getType()));
}

Value takeOver(OpBuilder &builder, Location loc, Type tensor, Value buffer) {
  return ToTensorOp::create(builder, loc, tensor, buffer, /*restrict=*/true, canOwn(tensor));
}

bool isNeverWritten(Value tensor, func::FuncOp function) {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    if (argument.getOwner() != &function.front())
      return false;
    auto writable = function.getArgAttrOfType<BoolAttr>(argument.getArgNumber(),
                                                        BufferizationDialect::kWritableAttrName);
    return writable && !writable.getValue();
  }
  if (auto toTensor = tensor.getDefiningOp<ToTensorOp>())
    return !toTensor.getWritable();
  return tensor.getDefiningOp<arith::ConstantOp>();
}

/// Turns each tensor that a block takes from another into an argument of that block.
void passLiveTensorsAsArguments(Region &region, func::FuncOp function) {
  SmallVector<Value> tensors;
  for (Block &block : region) {
    llvm::append_range(tensors, block.getArguments());
    for (Operation &op : block)
      llvm::append_range(tensors, op.getResults());
  }
  llvm::erase_if(tensors, [&](Value value) {
    return !isTensor(value.getType()) || isNeverWritten(value, function);
  });

  Liveness liveness(region.getParentOp());
  for (Value tensor : tensors) {
    SmallVector<Block *> receivers;
    for (Block &block : llvm::drop_begin(region))
      if (liveness.getLiveIn(&block).contains(tensor))
        receivers.push_back(&block);
    for (Block *block : receivers)
      for (BlockOperand &edge : block->getUses())
        cast<BranchOpInterface>(edge.getOwner())
            .getSuccessorOperands(edge.getOperandNumber())
            .append(tensor);
    for (Block *block : receivers)
      tensor.replaceUsesWithIf(
          block->addArgument(tensor.getType(), tensor.getLoc()),
          [&](OpOperand &use) { return block->findAncestorOpInBlock(*use.getOwner()); });
  }
}

void branchWithBuffers(BranchOpInterface branch) {
  OpBuilder builder(branch);
  // Only one successor runs, so they can share a buffer. Two arguments of one successor cannot.
  DenseMap<std::pair<Value, unsigned>, Value> buffers;
  for (bool owned : {true, false})
    for (unsigned successor : llvm::seq(branch->getNumSuccessors())) {
      DenseMap<Value, unsigned> repeats;
      MutableOperandRange operands =
          branch.getSuccessorOperands(successor).getMutableForwardedOperands();
      for (OpOperand &operand : operands) {
        Value tensor = operand.get();
        if (!isTensor(tensor.getType()) || canOwn(tensor.getType()) != owned)
          continue;
        Value &buffer = buffers[{tensor, repeats[tensor]++}];
        if (!buffer)
          buffer = giveUp(builder, branch.getLoc(), tensor);
        operand.set(buffer);
      }
    }
}

void receiveBuffers(Block &block) {
  auto builder = OpBuilder::atBlockBegin(&block);
  for (BlockArgument argument : block.getArguments()) {
    Type type = argument.getType();
    if (!isTensor(type))
      continue;
    argument.setType(bufferTypeOf(type));
    Value tensor = takeOver(builder, argument.getLoc(), type, argument);
    argument.replaceAllUsesExcept(tensor, tensor.getDefiningOp());
  }
}

/// The tensor whose buffer `result` most likely shares, or null.
Value predecessorInChain(OpResult result) {
  if (!canOwn(result.getType()))
    return {};
  if (OpOperand *updated = updatedOperand(result))
    return updated->get();
  Operation *op = result.getOwner();
  if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return op->getOperand(0);
  if (isa<func::CallOp>(op))
    for (Value operand : op->getOperands())
      if (operand.getType() == result.getType())
        return operand;
  return {};
}

/// Whether handing the tensor over would copy it, to change its layout or memory space.
bool isUnusualBuffer(Value tensor) {
  if (auto toTensor = tensor.getDefiningOp<ToTensorOp>())
    return toTensor.getBuffer().getType() != bufferTypeOf(tensor.getType());
  if (auto allocation = tensor.getDefiningOp<AllocTensorOp>())
    return allocation.getMemorySpace().has_value();
  return tensor.getDefiningOp<tensor::ExtractSliceOp>();
}

} // namespace

// Upstream misses a conflict when a block's argument is written in another block, and has no model
// of cf.switch.
void bufferizeBranches(func::FuncOp function) {
  function.walk([&](Region *region) {
    if (region->empty() || region->hasOneBlock())
      return;
    IRRewriter rewriter(function.getContext());
    (void)eraseUnreachableBlocks(rewriter, *region);
    passLiveTensorsAsArguments(*region, function);
    for (Block &block : *region)
      if (auto branch = dyn_cast<BranchOpInterface>(block.getTerminator()))
        branchWithBuffers(branch);
    for (Block &block : llvm::drop_begin(*region))
      receiveBuffers(block);
  });
}

void cutUpdateChains(func::FuncOp function) {
  DenseMap<Value, int> lengths;
  DenseSet<Value> uncuttable;
  function.walk([&](Operation *op) {
    for (OpResult result : op->getResults()) {
      Value from = predecessorInChain(result);
      if (!from)
        continue;
      if (uncuttable.contains(from) || isUnusualBuffer(from)) {
        uncuttable.insert(result);
        continue;
      }
      int length = lengths[result] = lengths.lookup(from) + 1;
      // A view is left alone: to hand it over would count as a write to its source.
      if (length < kMaxChainLength ||
          !isa<DestinationStyleOpInterface, scf::ForOp, func::CallOp>(op) ||
          isa<vector::MaskOp>(op->getParentOp()))
        continue;
      OpBuilder builder(op->getContext());
      builder.setInsertionPointAfter(op);
      Value buffer = giveUp(builder, op->getLoc(), result);
      result.replaceAllUsesExcept(takeOver(builder, op->getLoc(), result.getType(), buffer),
                                  buffer.getDefiningOp());
    }
  });
}

} // namespace rt
