#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace rt::lower {

/// Applies `patterns` until none matches. Unlike a greedy rewrite of the whole module, it starts only
/// from the ops that they name.
void rewriteOps(mlir::ModuleOp module, mlir::RewritePatternSet &&patterns);

} // namespace rt::lower
