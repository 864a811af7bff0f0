// Converts tosa, shape and quant where the module uses them.
//
//   tosa.add %a, %b   =>   linalg.generic ins(%a, %b)
#include "compiler/import/passes.h"
#include "compiler/import/rewrites.h"
#include "compiler/tosa/lower_tosa.h"

#include "mlir/Conversion/ShapeToStandard/ShapeToStandard.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Shape/Transforms/Passes.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace rt {
namespace {

struct Survey {
  bool tosa = false, shape = false, quant = false;

  explicit Survey(ModuleOp module) {
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      tosa |= op->getName().getDialectNamespace() == "tosa";
      shape |= isa_and_nonnull<shape::ShapeDialect>(op->getDialect());
      note(op->getResultTypes());
      if (auto function = dyn_cast<FunctionOpInterface>(op)) {
        note(function.getArgumentTypes());
        note(function.getResultTypes());
      }
    });
  }

  void note(TypeRange types) {
    for (Type type : types)
      quant |= isa<quant::QuantizedType>(getElementTypeOrSelf(type));
  }
};

void addShapePasses(OpPassManager &passes) {
  passes.addPass(createShapeToShapeLoweringPass());
  passes.addPass(createConvertShapeConstraintsPass());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createConvertShapeToStandardPass());
  passes.addPass(createCanonicalizerPass());
}

struct ImportDialectsPass : PassWrapper<ImportDialectsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ImportDialectsPass)
  StringRef getArgument() const override { return "rt-import-dialects"; }

  void runOnOperation() override {
    Survey survey(getOperation());
    OpPassManager passes(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
    if (survey.tosa)
      addRemainingTosaPasses(passes);
    if (survey.shape)
      addShapePasses(passes);
    if ((survey.tosa && failed(lowerTosaOps(getOperation()))) ||
        (survey.quant && failed(expandQuantization(getOperation()))) ||
        (!passes.empty() && failed(runPipeline(passes, getOperation()))))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createImportDialectsPass() { return std::make_unique<ImportDialectsPass>(); }

} // namespace rt
