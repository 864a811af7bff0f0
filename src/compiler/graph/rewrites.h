// The passes of rt-graph, and what they have in common.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Pass/Pass.h"

namespace rt::graph {

std::unique_ptr<mlir::Pass> createNormalizePass();
std::unique_ptr<mlir::Pass> createFoldConstantsPass();
std::unique_ptr<mlir::Pass> createFuseElementwisePass();
std::unique_ptr<mlir::Pass> createOrderOpsPass();
std::unique_ptr<mlir::Pass> createChooseLayoutsPass();

/// Replaces a convolution of an image that was spread out with zeros; leaves any other op.
void splitSpreadWindows(mlir::linalg::GenericOp op);

/// On the fill behind a pad: for each loop, how many of its first and of its last iterations are
/// padding. The box that is left will be overwritten, so it need not be filled.
inline constexpr const char *kBordersAttr = "rt.borders";

/// Whether `op` is part of a GPU kernel.
bool isDeviceCode(mlir::Operation *op);
/// Whether `op` may be a schedule's work, whose tiles and copies must stay as they are.
bool isScheduled(mlir::Operation *op);
/// The generic ops on dense tensors that may be rewritten, producers first.
llvm::SmallVector<mlir::linalg::GenericOp> rewritableOps(mlir::Operation *scope);
bool isRewritable(mlir::Operation *op);

/// Whether `op` can end the call, and does nothing else.
bool isCheck(mlir::Operation *op);
/// Whether each iteration sets one element of each result, and every element is set.
bool isElementwise(mlir::linalg::GenericOp op);
/// False for an input that only gives loop bounds, like a pooling window.
bool isAccessed(mlir::linalg::GenericOp op, mlir::OpOperand &operand);

/// Whether nothing between two ops of a block can change the buffer behind a tensor.
bool isQuietBetween(mlir::Operation *earlier, mlir::Operation *later);

/// Folds reshapes, empty tensors and sizes.
void addCleanUpPatterns(mlir::RewritePatternSet &patterns);
void applyPatterns(mlir::Operation *scope, mlir::RewritePatternSet patterns);
void eraseDeadOps(mlir::Operation *scope);

} // namespace rt::graph
