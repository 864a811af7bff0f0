// Rewrites of single ops into the core. Each builds at the rewriter's insertion point and replaces
// the op.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"

namespace rt {

/// On a linalg.softmax: a row that is all -inf gives zeros, as in attention, and not NaN.
inline constexpr const char *kZeroHiddenRowsAttr = "rt.zero_hidden_rows";

void expandSoftmax(mlir::RewriterBase &rewriter, mlir::linalg::SoftmaxOp op);
void expandPack(mlir::RewriterBase &rewriter, mlir::linalg::PackOp op);
void expandUnpack(mlir::RewriterBase &rewriter, mlir::linalg::UnPackOp op);

void expandBitcast(mlir::RewriterBase &rewriter, mlir::tensor::BitcastOp op);
void expandElementwise(mlir::RewriterBase &rewriter, mlir::Operation *op);
void expandGather(mlir::RewriterBase &rewriter, mlir::tensor::GatherOp op);
void expandGenerate(mlir::RewriterBase &rewriter, mlir::tensor::GenerateOp op);
void expandReshape(mlir::RewriterBase &rewriter, mlir::tensor::ReshapeOp op);
void expandScatter(mlir::RewriterBase &rewriter, mlir::tensor::ScatterOp op);

/// Replaces types everywhere but in the record of the signatures that the user wrote.
void replaceTypesInCode(mlir::ModuleOp module, mlir::AttrTypeReplacer &replacer);
/// Replaces quantized types with their storage types, and casts with arithmetic.
mlir::LogicalResult expandQuantization(mlir::ModuleOp module);

/// A `tensor.empty` of exactly `type`, with the sizes of `sample` where those are dynamic.
mlir::Value emptyLike(mlir::OpBuilder &builder, mlir::Location loc, mlir::RankedTensorType type,
                      mlir::Value sample);

/// Computes each element of `destination` from the elements of `inputs` at the same position.
mlir::Value mapElements(mlir::OpBuilder &builder, mlir::Location loc, mlir::ValueRange inputs,
                        mlir::Value destination,
                        llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::ValueRange)> body);

/// The position of the current element, inside the body of a linalg op with `rank` loops.
llvm::SmallVector<mlir::Value> currentPosition(mlir::OpBuilder &builder, mlir::Location loc,
                                               int64_t rank);

} // namespace rt
