#include "compiler/math/passes.h"
#include "compiler/stages.h"

#include "mlir/Pass/PassManager.h"

namespace rt {

void addMathStep(mlir::OpPassManager &passes) {
  // Each leaves ops for the next.
  passes.addPass(numerics::createExpandMinifloatsPass());
  passes.addPass(numerics::createExpandComplexPass());
  passes.addPass(numerics::createExpandMathPass());
  passes.addPass(numerics::createExpandArithPass());
}

} // namespace rt
