#include "compiler/checks/passes.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/memory/passes.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt {

void checks::registerCheckDialects(DialectRegistry &registry) {
  registry.insert<ir::RtDialect, arith::ArithDialect, index::IndexDialect, memref::MemRefDialect,
                  scf::SCFDialect, tensor::TensorDialect, vector::VectorDialect>();
}

void addChecksStage(OpPassManager &passes) {
  passes.addPass(checks::createProtectArgumentsPass());
  passes.addPass(checks::createCheckShapesPass(/*afterImport=*/false));
  addValueSemanticsStep(passes);
}

void addImportedShapeChecksStep(OpPassManager &passes) {
  passes.addPass(checks::createCheckShapesPass(/*afterImport=*/true));
}

void addElementChecksStep(OpPassManager &passes) {
  passes.addPass(checks::createExposeAffinePass());
  passes.addPass(checks::createCheckElementsPass());
  // The loads and stores that this makes are covered by their op's shape checks.
  passes.addPass(checks::createLowerLinalgPass());
  passes.addPass(checks::createVersionLoopsPass());
  passes.addPass(checks::createUnrollCheckedLoopsPass());
}

} // namespace rt
