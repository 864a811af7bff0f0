// Where a function takes or returns a dense buffer, One-Shot Bufferize casts a slice that starts at
// offset 0 instead of copying it, if the strides of both are dynamic.
//
//   memref.cast %slice : memref<?x?xf32, strided<[?, 1]>> to memref<?x?xf32>   ==>   alloc, copy
#include "compiler/memory/passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt {
namespace {

constexpr StringLiteral kOwnCastAttr = "rt.own_cast";

bool claimsDenseRows(memref::CastOp op) {
  auto from = dyn_cast<MemRefType>(op.getSource().getType());
  auto to = dyn_cast<MemRefType>(op.getType());
  return from && to && !from.getLayout().isIdentity() && to.getLayout().isIdentity() &&
         to.getRank() > 1 && ShapedType::isDynamicShape(to.getShape().drop_front());
}

void replaceWithCopy(memref::CastOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto type = cast<MemRefType>(op.getType());
  SmallVector<Value> sizes;
  for (int64_t dimension = 0; dimension < type.getRank(); ++dimension)
    if (type.isDynamicDim(dimension))
      sizes.push_back(builder.createOrFold<memref::DimOp>(op.getSource(), dimension));
  Value dense = memref::AllocOp::create(builder, type, sizes);
  memref::CopyOp::create(builder, op.getSource(), dense);
  op.replaceAllUsesWith(dense);
  op.erase();
}

struct CopyStridedCastsPass : PassWrapper<CopyStridedCastsPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CopyStridedCastsPass)
  StringRef getArgument() const override { return "rt-copy-strided-casts"; }

  void runOnOperation() override {
    getOperation()->walk([](memref::CastOp op) {
      if (!op->removeAttr(kOwnCastAttr) && claimsDenseRows(op))
        replaceWithCopy(op);
    });
  }
};

} // namespace

void markOwnCasts(Operation *scope) {
  scope->walk([](memref::CastOp op) {
    if (claimsDenseRows(op))
      op->setAttr(kOwnCastAttr, UnitAttr::get(op.getContext()));
  });
}

std::unique_ptr<Pass> createCopyStridedCastsPass() {
  return std::make_unique<CopyStridedCastsPass>();
}

} // namespace rt
