#include "compiler/stages.h"

namespace rt {

void addChecksStage(mlir::OpPassManager &) {}
void addElementChecksStep(mlir::OpPassManager &) {}

} // namespace rt
