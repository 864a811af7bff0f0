#include "compiler/import/passes.h"
#include "compiler/memory/passes.h"
#include "compiler/stages.h"

#include "mlir/Pass/PassManager.h"

namespace rt {

void addValueSemanticsStep(mlir::OpPassManager &passes) {
  // Upstream's ml_program.global_store stores uninitialized memory if the value is used again.
  passes.addPass(createImportGlobalsPass());
  passes.addPass(createKeepValueSemanticsPass());
}

void addBufferizationGuardStep(mlir::OpPassManager &passes) {
  passes.addPass(createKeepValueSemanticsPass());
  passes.addPass(createGuardBufferizationPass());
}

void addBufferizeStep(mlir::OpPassManager &passes) { passes.addPass(createBufferizePass()); }

void addMemoryPlanStep(mlir::OpPassManager &passes) {
  passes.addPass(createNormalizeBuffersPass());
  passes.addPass(createPlanMemoryPass());
}

} // namespace rt
