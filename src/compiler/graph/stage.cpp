#include "compiler/graph/rewrites.h"
#include "compiler/quant/passes.h"
#include "compiler/stages.h"

#include "mlir/Pass/PassManager.h"

namespace rt {

void addGraphStage(mlir::OpPassManager &passes) {
  passes.addPass(qdq::createIntegerContractionsPass());
  passes.addPass(graph::createNormalizePass());
  passes.addPass(graph::createFoldConstantsPass());
  passes.addPass(graph::createFuseElementwisePass());
  passes.addPass(graph::createOrderOpsPass());
  passes.addPass(graph::createChooseLayoutsPass());
  addBufferizeStep(passes);
}

} // namespace rt
