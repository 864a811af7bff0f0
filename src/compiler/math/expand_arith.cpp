// Expands the arith ops that LLVM lacks, and computes bf16 in f32. LLVM would round each bf16 lane
// by a library call.
//
//   %s = arith.addf %a, %b : bf16   ->   shift both to f32, add, round back with integer ops
//   %q = arith.ceildivsi %a, %b     ->   divide, then correct by the remainder's sign
#include "compiler/math/expression.h"
#include "compiler/math/passes.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace rt::numerics {
namespace {

bool isBf16Arithmetic(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::RemFOp,
             arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp,
             arith::CmpFOp, math::SqrtOp, math::FloorOp, math::CeilOp, math::TruncOp, math::RoundOp,
             math::RoundEvenOp>(op) &&
         getElementTypeOrSelf(op->getOperand(0)).isBF16();
}

void computeInF32(Operation *op) {
  ExprBuilder builder(op, /*hasFma=*/false);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(Expr(builder, operand.get()).toF32().value());
  if (isa<arith::CmpFOp>(op))
    return;
  Value result = op->getResult(0);
  result.setType(op->getOperand(0).getType());
  builder.setInsertionPointAfter(op);
  Value rounded = Expr(builder, result).to(builder.getBF16Type()).value();
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

/// Upstream's lowering of the index ops negates the dividend, which is wrong for the least index.
template <typename ArithOp>
void replaceByArith(Operation *op) {
  IRRewriter rewriter(op);
  rewriter.replaceOpWithNewOp<ArithOp>(op, op->getOperand(0), op->getOperand(1));
}

struct ExpandArithPass : PassWrapper<ExpandArithPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandArithPass)

  StringRef getArgument() const override { return "rt-expand-arith"; }

  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isBf16Arithmetic(op))
        computeInF32(op);
      else if (isa<index::CeilDivSOp>(op))
        replaceByArith<arith::CeilDivSIOp>(op);
      else if (isa<index::FloorDivSOp>(op))
        replaceByArith<arith::FloorDivSIOp>(op);
    });

    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp, arith::ExtFOp,
              arith::TruncFOp>(op))
        ops.push_back(op);
    });
    // Not all of upstream's expansions: its minimumf and maximumf confuse the two zeros.
    RewritePatternSet patterns(&getContext());
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateExpandBFloat16Patterns(patterns);
    arith::populateExpandF4E2M1Patterns(patterns);
    arith::populateExpandF8E8M0Patterns(patterns);
    auto config = GreedyRewriteConfig()
                      .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
                      .enableFolding(false);
    if (failed(applyOpPatternsGreedily(ops, std::move(patterns), config)))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createExpandArithPass() { return std::make_unique<ExpandArithPass>(); }

} // namespace rt::numerics
