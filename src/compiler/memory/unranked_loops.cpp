// Upstream takes a loop to write all that it carries, and cannot copy an unranked tensor. So loops
// carry those as buffers, which hides from the analysis who shares them. That is safe once nothing
// can write one: a copy parts it from each ranked tensor that it is made of or turned into.
//
//   scf.for iter_args(%a = %t)   =>   scf.for iter_args(%b = to_buffer %t read_only)
//                                       %a = to_tensor %b restrict
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt {
namespace {

bool isUnrankedTensor(Type type) { return isa<UnrankedTensorType>(type); }

void lendOperands(Operation *op) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (isUnrankedTensor(operand.get().getType()))
      operand.set(giveUp(builder, op->getLoc(), operand.get()));
}

void borrow(OpBuilder builder, ValueRange values) {
  for (Value value : values)
    if (isUnrankedTensor(value.getType()))
      receiveAsBuffer(builder, value);
}

void carryAsBuffers(Operation *loop) {
  lendOperands(loop);
  for (Region &region : loop->getRegions()) {
    Block &body = region.front();
    lendOperands(body.getTerminator());
    borrow(OpBuilder::atBlockBegin(&body), body.getArguments());
  }
  borrow(OpBuilder(loop->getNextNode()), loop->getResults());
}

void copyOnRankedSide(Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  OpBuilder builder(op);
  if (!isUnrankedTensor(source.getType()) && isUnrankedTensor(result.getType())) {
    op->setOperand(0, copyTensor(builder, source));
  } else if (isUnrankedTensor(source.getType()) && !isUnrankedTensor(result.getType())) {
    builder.setInsertionPointAfter(op);
    Value copy = copyTensor(builder, result);
    result.replaceAllUsesExcept(copy, copy.getDefiningOp());
  }
}

} // namespace

void bufferizeUnrankedLoops(ModuleOp module) {
  SmallVector<Operation *> loops, views;
  module.walk([&](Operation *op) {
    if (isa<tensor::CastOp, tensor::ReshapeOp>(op))
      views.push_back(op);
    else if (isa<scf::ForOp, scf::WhileOp>(op) &&
             (llvm::any_of(op->getOperandTypes(), isUnrankedTensor) ||
              llvm::any_of(op->getResultTypes(), isUnrankedTensor)))
      loops.push_back(op);
  });
  if (loops.empty())
    return;
  llvm::for_each(views, copyOnRankedSide);
  llvm::for_each(loops, carryAsBuffers);
}

} // namespace rt
