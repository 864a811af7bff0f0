// Rewrites ops on which One-Shot Bufferize gives a wrong answer or gives up.
//
//   %t = to_tensor %m                 =>   %c = memref.alloc; memref.copy %m, %c
//   memref.store %x, %m[%i]                %t = to_tensor %c restrict writable
//                                          memref.store %x, %m[%i]
//
//   linalg.map ins(%x) outs(%y)       =>   linalg.map ins(%x, %y) outs(%y)
//     (%a, %old) { uses %old }               (%a, %old, %unused) { uses %old }
#include "compiler/memory/passes.h"
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using bufferization::ToTensorOp;

namespace rt {

void markDestinationRead(linalg::LinalgOp op, OpOperand &destination) {
  if (op.payloadUsesValueFromOperand(&destination) || isa<linalg::MapOp>(op))
    return;
  BlockArgument element = op.getMatchingBlockArgument(&destination);
  auto builder = OpBuilder::atBlockBegin(op.getBlock());
  UnrealizedConversionCastOp::create(builder, op.getLoc(), element.getType(), element);
}

namespace {

/// Upstream takes for granted that a map's body does not read the destination.
void readDestinationAsInput(linalg::MapOp map) {
  Block &body = map.getMapper().front();
  if (body.getNumArguments() == map.getInputs().size() || body.getArguments().back().use_empty())
    return;
  body.addArgument(body.getArguments().back().getType(), map.getLoc());
  map.getInputsMutable().append(map.getInit());
}

/// Upstream also takes for granted that an op writes all of its destination, not a diagonal or
/// every other element.
void keepUnwrittenElements(linalg::LinalgOp op) {
  for (OpOperand &destination : op.getDpsInitsMutable())
    if (!op.getMatchingIndexingMap(&destination).isProjectedPermutation())
      markDestinationRead(op, destination);
}

/// With a tensor as its destination the op has no side effect, so an unused one would be dropped
/// although that tensor stands for a buffer. The copy that this adds folds away in the end.
void keepMaterialization(bufferization::MaterializeInDestinationOp op) {
  auto destination = op.getDest().getDefiningOp<ToTensorOp>();
  if (!destination || !destination.getWritable() || !op->use_empty())
    return;
  OpBuilder builder(op->getNextNode());
  bufferization::MaterializeInDestinationOp::create(builder, op.getLoc(), op.getResult(),
                                                    destination.getBuffer())
      .setWritable(true);
}

bool mayChangeBuffers(Operation *op) {
  if (auto toTensor = dyn_cast<ToTensorOp>(op))
    return toTensor.getWritable();
  if (isa<CallOpInterface>(op))
    return true;
  if (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>) ||
      isa<RegionBranchOpInterface, BranchOpInterface>(op))
    return false;
  return !isa<MemoryEffectOpInterface>(op) ||
         hasEffect<MemoryEffects::Write, MemoryEffects::Free>(op);
}

/// Whether a buffer may change while the tensor that `op` makes of one is in use.
bool mayGoStale(ToTensorOp op, ArrayRef<Operation *> writers) {
  Region &body = op->getParentOfType<FunctionOpInterface>().getFunctionBody();
  return llvm::any_of(writers, [&](Operation *writer) {
    if (writer == op)
      return false;
    if (isa<ToTensorOp>(writer) || !body.hasOneBlock())
      return true;
    Block &entry = body.front();
    return !entry.findAncestorOpInBlock(*writer)->isBeforeInBlock(entry.findAncestorOpInBlock(*op));
  });
}

bool isMaterializedInto(ToTensorOp op) {
  return op.getWritable() && llvm::any_of(op->getUsers(), [&](Operation *user) {
           auto materialize = dyn_cast<bufferization::MaterializeInDestinationOp>(user);
           return materialize && materialize.getDest() == op.getResult();
         });
}

void takeSnapshot(ToTensorOp op) {
  auto type = dyn_cast<MemRefType>(op.getBuffer().getType());
  if (!type)
    return;
  OpBuilder builder(op);
  Value copy = memref::AllocOp::create(builder, op.getLoc(),
                                       memref::getMixedSizes(builder, op.getLoc(), op.getBuffer()),
                                       type.getElementType(), type.getMemorySpace());
  memref::CopyOp::create(builder, op.getLoc(), op.getBuffer(), copy);
  op.getBufferMutable().assign(copy);
  op.setWritable(true);
}

/// Upstream refuses a `to_tensor` without `restrict`. It means the buffer's values at that moment.
void restrictTensors(FunctionOpInterface function, ArrayRef<ToTensorOp> unrestricted) {
  SmallVector<Operation *> writers;
  function.getFunctionBody().walk([&](Operation *op) {
    if (mayChangeBuffers(op))
      writers.push_back(op);
  });
  for (ToTensorOp op : unrestricted) {
    if (!isMaterializedInto(op) && mayGoStale(op, writers))
      takeSnapshot(op);
    op.setRestrict(true);
  }
}

struct KeepValueSemanticsPass : PassWrapper<KeepValueSemanticsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepValueSemanticsPass)
  StringRef getArgument() const override { return "rt-keep-value-semantics"; }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<FunctionOpInterface>()) {
      SmallVector<ToTensorOp> unrestricted;
      function.walk([&](Operation *op) {
        if (auto toTensor = dyn_cast<ToTensorOp>(op); toTensor && !toTensor.getRestrict())
          unrestricted.push_back(toTensor);
        if (auto materialize = dyn_cast<bufferization::MaterializeInDestinationOp>(op))
          keepMaterialization(materialize);
        auto structured = dyn_cast<linalg::LinalgOp>(op);
        if (!structured || !structured.hasPureTensorSemantics())
          return;
        if (auto map = dyn_cast<linalg::MapOp>(op))
          readDestinationAsInput(map);
        else
          keepUnwrittenElements(structured);
      });
      if (!unrestricted.empty())
        restrictTensors(function, unrestricted);
    }
  }
};

} // namespace

std::unique_ptr<Pass> createKeepValueSemanticsPass() {
  return std::make_unique<KeepValueSemanticsPass>();
}

} // namespace rt
