// Checks every size that an op takes for granted, before a transform can build on it.
//
//   %r = linalg.add ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>)
//   ->  rt.check (dim %b, 0) == (dim %a, 0), "linalg.add: size mismatch: ..."
//       %r = linalg.add ...
#include "compiler/checks/op_checks.h"
#include "compiler/checks/passes.h"
#include "compiler/settings.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// On a module with ops that can be checked only once they have become linalg and tensor ops.
constexpr StringLiteral kPendingAttr = "rt.shapes_pending";

bool awaitsImport(Operation *op) {
  return llvm::is_contained<std::initializer_list<StringRef>>(
             {"tosa", "shape", "quant"}, op->getName().getDialectNamespace()) ||
         op->getName().getStringRef().starts_with("linalg.winograd");
}

/// Upstream would take such a loop to be empty, and remove it before its step is checked.
bool countsDown(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && !loop.getUnsignedCmp() && getConstantIntValue(loop.getStep()).value_or(0) < 0;
}

struct CheckShapesPass : PassWrapper<CheckShapesPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckShapesPass)

  explicit CheckShapesPass(bool afterImport) : afterImport(afterImport) {}

  StringRef getArgument() const override { return "rt-check-shapes"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registerCheckDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!Settings::of(module).checks || (afterImport && !module->removeAttr(kPendingAttr)))
      return markAllAnalysesPreserved();
    forEachCheckedOp(module, [&](CheckBuilder &checks, Operation *op) {
      if (!afterImport && awaitsImport(op))
        module->setAttr(kPendingAttr, checks.getUnitAttr());
      checkIndexingMaps(checks, op);
      checkShapes(checks, op);
      checkLayout(checks, op);
      checkFoldableAccess(checks, op);
      if (countsDown(op))
        checkDivision(checks, op);
    });
  }

  bool afterImport;
};

} // namespace

std::unique_ptr<Pass> createCheckShapesPass(bool afterImport) {
  return std::make_unique<CheckShapesPass>(afterImport);
}

} // namespace rt::checks
