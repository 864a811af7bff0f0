// Lowers the affine ops that hide an access or a division, so that the usual checks find them.
//
//   affine.load %m[%i floordiv symbol(%n)]   ->   arith.divsi ...; memref.load
//
// Other `apply`, `min` and `max` ops stay, since bounds are easier to read from them.
#include "compiler/checks/passes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace rt::checks {
namespace {

bool cannotFail(AffineMap map) {
  bool safe = true;
  map.walkExprs([&](AffineExpr expr) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!binary || expr.getKind() == AffineExprKind::Add || expr.getKind() == AffineExprKind::Mul)
      return;
    safe &= isa<AffineConstantExpr>(binary.getRHS());
  });
  return safe;
}

struct ExposeAffinePass : PassWrapper<ExposeAffinePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExposeAffinePass)

  StringRef getArgument() const override { return "rt-expose-affine"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registerCheckDialects(registry);
  }

  void runOnOperation() override {
    using namespace affine;
    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalDialect<AffineDialect>();
    target.addLegalOp<AffineDelinearizeIndexOp, AffineLinearizeIndexOp>();
    target.addDynamicallyLegalOp<AffineApplyOp, AffineMinOp, AffineMaxOp>([](Operation *op) {
      return cannotFail(op->getAttrOfType<AffineMapAttr>("map").getValue());
    });
    RewritePatternSet patterns(&getContext());
    populateAffineToStdConversionPatterns(patterns);
    populateAffineToVectorConversionPatterns(patterns);
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createExposeAffinePass() { return std::make_unique<ExposeAffinePass>(); }

} // namespace rt::checks
