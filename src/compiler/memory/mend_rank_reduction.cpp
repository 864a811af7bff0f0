// Upstream guesses from the strides which dimensions a subview drops, and with several of size 1 it
// may pick one that the result type keeps. Such a subview keeps its rank, and a cast drops them.
//
//   subview %m[...] [%n, 1, %k, 1] to memref<?x?x1xf32>
//     ==>  reinterpret_cast (subview %m[...] [%n, 1, %k, 1] to memref<?x1x?x1xf32>) to
//     memref<?x?x1xf32>
#include "compiler/memory/passes.h"
#include "compiler/stages.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt {
namespace {

bool mayBeMisread(memref::SubViewOp view) {
  if (view.getType().getRank() == view.getSourceType().getRank())
    return false;
  // Canonicalization will make another static 1 of it, and guess again.
  if (llvm::any_of(view.getSizes(), [](Value size) { return isOneInteger(size); }))
    return true;
  llvm::SmallBitVector dropped = view.getDroppedDims();
  SmallVector<int64_t> kept;
  for (auto [dimension, size] : llvm::enumerate(view.getStaticSizes()))
    if (!dropped.test(dimension))
      kept.push_back(size);
  return ArrayRef(kept) != view.getType().getShape();
}

void dropDimensionsByCast(memref::SubViewOp view) {
  MemRefType type = view.getType();
  auto dropped = computeRankReductionMask(view.getStaticSizes(), type.getShape());
  if (!dropped)
    return;
  ImplicitLocOpBuilder builder(view.getLoc(), view);
  Value whole = memref::SubViewOp::create(builder, view.getSource(), view.getMixedOffsets(),
                                          view.getMixedSizes(), view.getMixedStrides());
  auto layout = memref::ExtractStridedMetadataOp::create(builder, whole);
  auto asDeclared = [&](int64_t declared, Value actual) {
    return ShapedType::isDynamic(declared) ? OpFoldResult(actual) : builder.getIndexAttr(declared);
  };
  auto [declaredStrides, declaredOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes, strides;
  for (unsigned dimension = 0; dimension < view.getSourceType().getRank(); ++dimension) {
    if (dropped->contains(dimension))
      continue;
    sizes.push_back(asDeclared(type.getDimSize(sizes.size()), layout.getSizes()[dimension]));
    strides.push_back(asDeclared(declaredStrides[strides.size()], layout.getStrides()[dimension]));
  }
  auto reduced = memref::ReinterpretCastOp::create(
      builder, type, whole, asDeclared(declaredOffset, layout.getOffset()), sizes, strides);
  reduced->setAttr(kUncheckedAttr, builder.getUnitAttr());
  view.replaceAllUsesWith(reduced.getResult());
  view.erase();
}

struct MendRankReductionPass : PassWrapper<MendRankReductionPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MendRankReductionPass)
  StringRef getArgument() const override { return "rt-mend-rank-reduction"; }

  void runOnOperation() override {
    getOperation()->walk([](memref::SubViewOp view) {
      if (mayBeMisread(view))
        dropDimensionsByCast(view);
    });
  }
};

} // namespace

std::unique_ptr<Pass> createMendRankReductionPass() {
  return std::make_unique<MendRankReductionPass>();
}

} // namespace rt
