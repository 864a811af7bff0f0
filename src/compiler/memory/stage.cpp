#include "compiler/import/passes.h"
#include "compiler/memory/passes.h"
#include "compiler/sparse/passes.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

namespace rt {

void addValueSemanticsStep(mlir::OpPassManager &passes) {
  passes.addPass(createResolveIndirectCallsPass());
  // Upstream's ml_program.global_store stores uninitialized memory if the value is used again.
  passes.addPass(createImportGlobalsPass());
  passes.addPass(createKeepValueSemanticsPass());
}

void addBufferizationGuardStep(mlir::OpPassManager &passes) {
  passes.addPass(createKeepValueSemanticsPass());
  passes.addPass(createGuardBufferizationPass());
}

void addGuardFor(llvm::StringRef name, mlir::OpPassManager &passes) {
  if (name == "one-shot-bufferize" || name == "rt-bufferize") {
    passes.addPass(sparse::createSparsifyPass());
    passes.addPass(createReduceToCorePass(/*onlyUnbufferizable=*/true));
    if (name == "one-shot-bufferize")
      addBufferizationGuardStep(passes);
  } else if (name == "sparsification-and-bufferization") {
    passes.addPass(createBufferizeIfDensePass());
    passes.addPass(createYieldInPlacePass());
  } else if (name == "canonicalize" || name == "expand-strided-metadata" ||
             name == "fold-memref-alias-ops") {
    passes.addPass(createMendRankReductionPass());
  } else if (name == "convert-scf-to-cf") {
    passes.addPass(createInlineEmptyScopesPass());
  } else if (name == "buffer-deallocation-pipeline" ||
             name == "ownership-based-buffer-deallocation" || name == "convert-vector-to-scf") {
    // These put ops inside a vector.mask, which may hold only one.
    passes.addNestedPass<mlir::func::FuncOp>(mlir::vector::createLowerVectorMaskPass());
  }
}

void addRepairFor(llvm::StringRef name, mlir::OpPassManager &passes) {
  if (name != "one-shot-bufferize")
    return;
  passes.addPass(createCopyStridedCastsPass());
  passes.addPass(createMendRankReductionPass());
}

void addBufferizeStep(mlir::OpPassManager &passes) {
  passes.addPass(sparse::createSparsifyPass());
  passes.addPass(createBufferizePass());
  passes.addPass(createMendRankReductionPass());
}

void addMemoryPlanStep(mlir::OpPassManager &passes) {
  passes.addPass(createNormalizeBuffersPass());
  passes.addPass(createPlanMemoryPass());
}

} // namespace rt
