// The steps of rt-sparsify.
#pragma once

#include "compiler/sparse/tensor.h"

namespace rt::sparse {

bool touchesSparse(mlir::Operation *op);

/// Leaves, of the ops on sparse tensors, only control flow and those that `lowerOp` takes.
void normalizeOps(mlir::ModuleOp module);
/// Computes a dense product only where the sparse tensor that masks it has entries.
void sampleProducts(mlir::ModuleOp module);

/// Functions, calls, loops and branches, which only pass sparse tensors on.
bool passesOn(mlir::Operation *op);
void flattenControlFlow(mlir::ModuleOp module);

bool canLower(mlir::Operation *op);
/// The values that replace the op's results.
llvm::SmallVector<mlir::Value> lowerOp(Builder &builder, mlir::Operation *op);

/// Reshapes, concatenations and paddings, which only change the coordinates of entries.
bool movesEntries(mlir::Operation *op);
Tensor moveEntries(Builder &builder, mlir::Operation *op);
Tensor emptyTensor(Builder &builder, const Sizes &sizes, mlir::Type element);
/// Of a sparse value, or of a dense one, whose entries are those that are not zero.
Tensor entriesOf(Builder &builder, mlir::Value value);

/// `sparse_tensor.assemble`, `disassemble`, and those that give one array.
bool exposesArrays(mlir::Operation *op);
llvm::SmallVector<mlir::Value> exposeArrays(Builder &builder, mlir::Operation *op);

/// For a module with ops that we do not lower.
void addUpstreamSparsifier(mlir::OpPassManager &passes);
/// Gives the functions that upstream's sparsifier has lowered the signatures that the engine calls.
void adaptUpstreamSignatures(mlir::ModuleOp module);

} // namespace rt::sparse
