#include "compiler/emulate/passes.h"
#include "compiler/import/passes.h"
#include "compiler/sparse/passes.h"
#include "compiler/stages.h"
#include "compiler/tm_tensor/passes.h"

#include "mlir/Pass/PassManager.h"

namespace rt {

void addImportStage(mlir::OpPassManager &passes) {
  passes.addPass(emulate::createNormalizeGpuOpsPass());
  passes.addPass(createImportDialectsPass());
  addImportedShapeChecksStep(passes);
  passes.addPass(sparse::createSparsifyPass());
  passes.addPass(tm_tensor::createExpandAttentionPass());
  passes.addPass(createImportGlobalsPass());
  passes.addPass(createReduceToCorePass());
}

} // namespace rt
