// Checks what depends on single values: indices, divisors and steps, and the views and allocations
// that passes have made since the shapes were checked.
//
//   %x = memref.load %m[%i]
//   ->  rt.check %i <u (dim %m, 0), "index %d is out of bounds for dimension 0 of size %d"
//       %x = memref.load %m[%i]
#include "compiler/checks/op_checks.h"
#include "compiler/checks/passes.h"
#include "compiler/settings.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// A kernel's own addressing is trusted. These are the ops that it takes over from the user.
bool mayBeFromLinalgBody(Operation *op) {
  return isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(op) ||
         (isa_and_nonnull<arith::ArithDialect, math::MathDialect, index::IndexDialect>(
              op->getDialect()) &&
          !isa<index::DivUOp, index::RemUOp>(op));
}

struct CheckElementsPass : PassWrapper<CheckElementsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckElementsPass)

  StringRef getArgument() const override { return "rt-check-elements"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registerCheckDialects(registry);
  }

  void runOnOperation() override {
    if (!Settings::of(getOperation()).checks)
      return markAllAnalysesPreserved();
    forEachCheckedOp(getOperation(), [](CheckBuilder &checks, Operation *op) {
      auto function = op->getParentOfType<FunctionOpInterface>();
      if (function && function->hasAttr(kKernelAttr) && !mayBeFromLinalgBody(op))
        return;
      checkIndexingMaps(checks, op);
      checkShapes(checks, op);
      checkLayout(checks, op);
      checkAccess(checks, op);
      checkDivision(checks, op);
    });
  }
};

} // namespace

std::unique_ptr<Pass> createCheckElementsPass() { return std::make_unique<CheckElementsPass>(); }

} // namespace rt::checks
