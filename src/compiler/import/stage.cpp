#include "compiler/stages.h"

namespace rt {

void addImportStage(mlir::OpPassManager &) {}

} // namespace rt
