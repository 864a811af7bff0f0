#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace rt::lower {

/// Applies `patterns` until none matches. Unlike a greedy rewrite of the whole module, it starts
/// only from the ops that they name.
void rewriteOps(mlir::ModuleOp module, mlir::RewritePatternSet &&patterns);

/// Copies a one-block region to the insertion point, and gives what its terminator would yield.
llvm::SmallVector<mlir::Value> cloneRegion(mlir::OpBuilder &builder, mlir::Region &region,
                                           mlir::ValueRange arguments);

} // namespace rt::lower
