#include "compiler/stages.h"

namespace rt {

void addBufferizeStep(mlir::OpPassManager &) {}
void addMemoryPlanStep(mlir::OpPassManager &) {}

} // namespace rt
