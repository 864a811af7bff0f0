#include "compiler/memory/passes.h"
#include "compiler/stages.h"

#include "mlir/Pass/PassManager.h"

namespace rt {

void addBufferizeStep(mlir::OpPassManager &passes) { passes.addPass(createBufferizePass()); }
void addMemoryPlanStep(mlir::OpPassManager &) {}

} // namespace rt
