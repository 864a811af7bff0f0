#include "compiler/lower/rewriting.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace rt::lower {

void rewriteOps(ModuleOp module, RewritePatternSet &&patterns) {
  DenseSet<OperationName> roots;
  for (const auto &pattern : patterns.getNativePatterns())
    if (auto root = pattern->getRootKind())
      roots.insert(*root);
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (roots.contains(op->getName()))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  // An op that stays is reported at the end of rt-lower.
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::AnyOp));
}

SmallVector<Value> cloneRegion(OpBuilder &builder, Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(region.front().getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}

} // namespace rt::lower
