#include "compiler/stages.h"

namespace rt {

void addPrepareStage(mlir::OpPassManager &) {}
void addLlvmStage(mlir::OpPassManager &) {}

} // namespace rt
