// Removes the stack scopes that hold no allocation. convert-scf-to-openmp puts one around each
// loop's body, and convert-scf-to-cf then makes it invalid, since it may have only one block.
//
//   memref.alloca_scope { scf.for ... }   =>   scf.for ...
#include "compiler/memory/passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt {

void inlineOnlyBlock(Operation *op) {
  IRRewriter rewriter(op);
  Block &body = op->getRegion(0).front();
  Operation *terminator = body.getTerminator();
  rewriter.inlineBlockBefore(&body, op);
  rewriter.replaceOp(op, terminator->getOperands());
  rewriter.eraseOp(terminator);
}

namespace {

struct InlineEmptyScopesPass : PassWrapper<InlineEmptyScopesPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InlineEmptyScopesPass)
  StringRef getArgument() const override { return "rt-inline-empty-scopes"; }

  void runOnOperation() override {
    getOperation().walk([](memref::AllocaScopeOp scope) {
      if (!scope.walk([](memref::AllocaOp) { return WalkResult::interrupt(); }).wasInterrupted())
        inlineOnlyBlock(scope);
    });
  }
};

} // namespace

std::unique_ptr<Pass> createInlineEmptyScopesPass() {
  return std::make_unique<InlineEmptyScopesPass>();
}

} // namespace rt
