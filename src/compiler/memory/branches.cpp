// Passes tensors between a function's blocks as buffers that each block owns, because upstream
// misses a conflict when a block's argument is written in another block, and has no model of
// cf.switch.
//
//   cf.br ^next                   %b = bufferization.to_buffer %t
// ^next:                     =>   cf.br ^next(%b)
//   use %t                      ^next(%a): use (bufferization.to_tensor %a restrict writable)
//
// The analysis counts `to_buffer` as a write, so it copies a tensor whose buffer is shared.
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Analysis/Liveness.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace rt {
namespace {

Type bufferTypeOf(Type tensor) {
  return getMemRefTypeWithStaticIdentityLayout(cast<TensorType>(tensor));
}

/// Upstream cannot copy an unranked tensor, so those are only lent.
bool canOwn(Type tensor) { return isa<RankedTensorType>(tensor); }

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
void passLiveTensorsAsArguments(func::FuncOp function) {
  Region &region = function.getBody();
  SmallVector<Value> tensors;
  for (Block &block : region) {
    llvm::append_range(tensors, block.getArguments());
    for (Operation &op : block)
      llvm::append_range(tensors, op.getResults());
  }
  llvm::erase_if(tensors, [&](Value value) {
    return !isTensor(value.getType()) || isNeverWritten(value, function);
  });

  Liveness liveness(function);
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
  for (BlockArgument argument : block.getArguments())
    if (isTensor(argument.getType()))
      receiveAsBuffer(builder, argument);
}

} // namespace

Value giveUp(OpBuilder &builder, Location loc, Value tensor) {
  return ToBufferOp::create(builder, loc, bufferTypeOf(tensor.getType()), tensor,
                            /*read_only=*/!canOwn(tensor.getType()));
}

void receiveAsBuffer(OpBuilder &builder, Value tensor) {
  Type type = tensor.getType();
  tensor.setType(bufferTypeOf(type));
  auto received =
      ToTensorOp::create(builder, tensor.getLoc(), type, tensor, /*restrict=*/true, canOwn(type));
  tensor.replaceAllUsesExcept(received, received);
}

void bufferizeBranches(func::FuncOp function) {
  Region &body = function.getBody();
  if (body.hasOneBlock())
    return;
  IRRewriter rewriter(function.getContext());
  (void)eraseUnreachableBlocks(rewriter, body);
  passLiveTensorsAsArguments(function);
  for (Block &block : body)
    if (auto branch = dyn_cast<BranchOpInterface>(block.getTerminator()))
      branchWithBuffers(branch);
  for (Block &block : llvm::drop_begin(body))
    receiveBuffers(block);
}

} // namespace rt
