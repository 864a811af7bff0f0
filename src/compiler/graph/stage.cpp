#include "compiler/stages.h"

namespace rt {

void addGraphStage(mlir::OpPassManager &) {}

} // namespace rt
