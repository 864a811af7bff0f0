#include "compiler/stages.h"

namespace rt {

void addMathStep(mlir::OpPassManager &) {}

} // namespace rt
