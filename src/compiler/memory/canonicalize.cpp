// Upstream's canonicalize, but for collecting its patterns once for each context. That takes longer
// than all else in a small compile.
#include "compiler/memory/canonicalize.h"

#include "compiler/per_context.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace rt {
namespace {

struct CanonicalPatterns {
  explicit CanonicalPatterns(MLIRContext *context) {
    RewritePatternSet patterns(context);
    for (Dialect *dialect : context->getLoadedDialects())
      dialect->getCanonicalizationPatterns(patterns);
    // Every run sorts all the patterns that it is given.
    for (RegisteredOperationName op : context->getRegisteredOperations())
      if (!llvm::is_contained({"acc", "amdgpu", "emitc", "nvvm", "omp", "pdl", "spirv", "tosa",
                               "transform", "xegpu"},
                              op.getDialectNamespace()))
        op.getCanonicalizationPatterns(patterns, context);
    frozen = std::move(patterns);
  }
  FrozenRewritePatternSet frozen;
};

struct CanonicalizePass : PassWrapper<CanonicalizePass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CanonicalizePass)
  StringRef getArgument() const override { return "canonicalize"; }

  void runOnOperation() override {
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal);
    (void)applyPatternsGreedily(getOperation(), perContext<CanonicalPatterns>(&getContext()).frozen,
                                config);
  }
};

} // namespace

std::unique_ptr<Pass> createQuickCanonicalizePass() { return std::make_unique<CanonicalizePass>(); }

} // namespace rt
