#include "compiler/probe/buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace rt {
namespace {

/// The buffer from before `op` that `view` looks into, or null if `op` made it.
Value bufferFromBefore(Operation *op, Value view) {
  auto isInside = [&](Value value) {
    Operation *definer = value.getDefiningOp();
    return op->isAncestor(definer ? definer : value.getParentBlock()->getParentOp());
  };
  while (isInside(view)) {
    auto viewOp = view.getDefiningOp<ViewLikeOpInterface>();
    if (!viewOp)
      return nullptr;
    view = viewOp.getViewSource();
  }
  return view;
}

/// Whether `root`, or anything that it calls, frees a buffer that it was given.
bool mayFreeOuterBuffer(Operation *root, DenseSet<Operation *> &seen) {
  if (!seen.insert(root).second)
    return false;
  return root
      ->walk([&](Operation *op) {
        bool frees = false;
        if (auto dealloc = dyn_cast<memref::DeallocOp>(op)) {
          auto alloc = dealloc.getMemref().getDefiningOp<memref::AllocOp>();
          frees = !alloc || !root->isAncestor(alloc);
        } else if (auto call = dyn_cast<CallOpInterface>(op)) {
          Operation *callee = call.resolveCallable();
          frees = !callee || mayFreeOuterBuffer(callee, seen);
        }
        return frees ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace

SmallVector<TypedValue<MemRefType>> buffersWrittenBy(Operation *op) {
  if (DenseSet<Operation *> seen; mayFreeOuterBuffer(op, seen))
    return {};
  llvm::SetVector<Value> buffers;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands()) {
      if (!isa<MemRefType>(operand.getType()))
        continue;
      if (isa<CallOpInterface>(inner) || hasEffect<MemoryEffects::Write>(inner, operand))
        if (Value buffer = bufferFromBefore(op, operand);
            buffer && isa<MemRefType>(buffer.getType()))
          buffers.insert(buffer);
    }
  });
  return llvm::map_to_vector(buffers,
                             [](Value buffer) { return cast<TypedValue<MemRefType>>(buffer); });
}

Value createSnapshot(OpBuilder &builder, Location location, TypedValue<MemRefType> buffer) {
  Value snapshot =
      memref::AllocOp::create(builder, location, memref::getMixedSizes(builder, location, buffer),
                              buffer.getType().getElementType());
  memref::CopyOp::create(builder, location, buffer, snapshot);
  return snapshot;
}

} // namespace rt
