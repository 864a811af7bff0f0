// Drops what only means something on a device, and leaves one kind of parallel loop.
//
//   scf.forall (%i) in (8) { memref.alloc() : memref<4xf32, 3> } {mapping = [#gpu.block<x>]}
//     ==>  scf.parallel (%i) = (0) to (8) step (1) { memref.alloc() : memref<4xf32> }

#include "compiler/lower/emitter.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::lower {
namespace {

void eraseMemorySpaces(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType::get(type.getShape(), type.getElementType(), type.getLayout());
  });
  replacer.addReplacement([](UnrankedMemRefType type) -> Type {
    return UnrankedMemRefType::get(type.getElementType(), Attribute());
  });
  module.walk([&](Operation *op) {
    Attribute declared = op->getDiscardableAttr(kDeclaredAttr);
    replacer.replaceElementsIn(op, /*replaceAttrs=*/isa<SymbolOpInterface>(op) && op != module,
                               /*replaceLocs=*/false, /*replaceTypes=*/true);
    if (declared)
      op->setAttr(kDeclaredAttr, declared);
  });
  for (auto spaceCast : collect<memref::MemorySpaceCastOp>(module))
    replace(spaceCast, spaceCast.getSource());
}

LogicalResult refuseScalableVectors(ModuleOp module) {
  const auto isScalable = [](Type type) {
    auto vector = dyn_cast<VectorType>(type);
    return vector && vector.isScalable();
  };
  const WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    if (isa<vector::VectorScaleOp, LLVM::vscale>(op) ||
        llvm::any_of(op->getResultTypes(), isScalable))
      return emitError(op->getLoc())
             << "'" << op->getName() << "' uses scalable vectors, which this CPU does not have";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

} // namespace

LogicalResult moveToHost(ModuleOp module) {
  if (failed(refuseScalableVectors(module)))
    return failure();
  eraseMemorySpaces(module);
  IRRewriter rewriter(module.getContext());
  // rt-bound-stack keeps loops from growing the stack, and upstream cannot lower loops in a scope.
  for (auto scope : collect<memref::AllocaScopeOp>(module)) {
    Operation *terminator = scope.getBodyRegion().front().getTerminator();
    rewriter.inlineBlockBefore(terminator->getBlock(), scope);
    replace(scope, terminator->getOperands());
    terminator->erase();
  }
  // Outside a launch a barrier separates two loops over threads, which end in turn on the host.
  for (auto barrier : collect<gpu::BarrierOp>(module))
    barrier.erase();
  for (auto loop : collect<scf::ForallOp>(module)) {
    if (loop.getNumResults() != 0)
      return loop.emitOpError("could not be bufferized");
    loop.removeMappingAttr();
    if (loop.getRank() != 0) {
      if (failed(scf::forallToParallelLoop(rewriter, loop)))
        return loop.emitOpError("could not be lowered to a parallel loop");
      continue;
    }
    loop.getTerminator().erase();
    rewriter.inlineBlockBefore(loop.getBody(), loop);
    loop.erase();
  }
  return success();
}

} // namespace rt::lower
