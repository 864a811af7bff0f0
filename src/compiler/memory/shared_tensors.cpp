// Upstream lets a caller overwrite any result, and a loop any argument, even if what was returned
// or yielded is a constant, is there twice or (from an scf.while's body) comes from outside the
// loop.
//
//   return %new, %new   =>   %copy = bufferization.alloc_tensor() copy(%new)
//                            return %new, %copy
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace rt {
namespace {

/// The argument of a loop's body whose buffer the yielded operand may keep, or null.
Value ownArgument(OpOperand &yielded) {
  Block *body = yielded.getOwner()->getBlock();
  unsigned position = yielded.getOperandNumber() + (isa<scf::ForOp>(body->getParentOp()) ? 1 : 0);
  return position < body->getNumArguments() ? body->getArgument(position) : Value();
}

/// Spares the analysis the common case: a loop that updates each of its tensors.
bool onlyUpdatesArguments(scf::YieldOp yield) {
  return llvm::all_of(yield->getOpOperands(), [](OpOperand &yielded) {
    Value value = startOfUpdates(yielded.get());
    return !isTensor(value.getType()) || value == ownArgument(yielded);
  });
}

bool isReadOnlyOrForeign(Value tensor) {
  if (auto toTensor = tensor.getDefiningOp<ToTensorOp>())
    return !toTensor.getWritable() ||
           !isa_and_nonnull<memref::AllocOp, ToBufferOp>(toTensor.getBuffer().getDefiningOp());
  return tensor.getDefiningOp<arith::ConstantOp>();
}

/// Whether the operand's buffer may be one that its receiver knows nothing of.
bool mayBeBorrowed(OpOperand &operand, const OneShotAnalysisState &analysis) {
  Operation *terminator = operand.getOwner();
  Block *body = terminator->getBlock();
  bool borrowed = false;
  analysis.applyOnAliases(operand.get(), [&](Value alias) {
    if (isa<func::ReturnOp>(terminator))
      borrowed |= isReadOnlyOrForeign(alias);
    else if (isa<BlockArgument>(alias) && alias.getParentBlock() == body)
      borrowed |= alias != ownArgument(operand);
    else
      borrowed |=
          isReadOnlyOrForeign(alias) || !body->getParent()->isAncestor(alias.getParentRegion());
  });
  return borrowed;
}

void findShared(Operation *terminator, const OneShotAnalysisState &analysis,
                SmallVectorImpl<OpOperand *> &shared) {
  SmallVector<Value> kept;
  for (OpOperand &operand : terminator->getOpOperands()) {
    Value tensor = operand.get();
    if (!isa<RankedTensorType>(tensor.getType()))
      continue;
    auto aliases = [&](Value other) { return analysis.areAliasingBufferizedValues(tensor, other); };
    if (mayBeBorrowed(operand, analysis) || llvm::any_of(kept, aliases))
      shared.push_back(&operand);
    else
      kept.push_back(tensor);
  }
}

} // namespace

Value copyTensor(OpBuilder &builder, Value tensor) {
  return AllocTensorOp::create(builder, tensor.getLoc(), cast<RankedTensorType>(tensor.getType()),
                               ValueRange(), tensor);
}

LogicalResult copySharedTensors(ModuleOp module, const DenseSet<StringRef> &called) {
  SmallVector<Operation *> terminators;
  module.walk([&](Operation *op) {
    if (auto exit = dyn_cast<func::ReturnOp>(op);
        exit && called.contains(exit.getParentOp().getName()))
      terminators.push_back(op);
    if (auto yield = dyn_cast<scf::YieldOp>(op);
        yield && isa<scf::ForOp, scf::WhileOp>(op->getParentOp()) && !onlyUpdatesArguments(yield))
      terminators.push_back(op);
  });
  if (terminators.empty())
    return success();

  // A copy lets other ops work in place, which may make more tensors share a buffer.
  const OneShotBufferizationOptions options = bufferizationOptions();
  SmallVector<OpOperand *> shared;
  do {
    shared.clear();
    OneShotAnalysisState analysis(module, options);
    if (failed(analyzeModuleOp(module, analysis)))
      return failure();
    for (Operation *terminator : terminators)
      findShared(terminator, analysis, shared);
    for (OpOperand *operand : shared) {
      OpBuilder builder(operand->getOwner());
      operand->set(copyTensor(builder, operand->get()));
    }
  } while (!shared.empty());
  return success();
}

} // namespace rt
