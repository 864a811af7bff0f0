#include "compiler/stages.h"

namespace rt {

void addCpuStage(mlir::OpPassManager &) {}

} // namespace rt
