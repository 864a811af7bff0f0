// The checks of each family of ops. Each function adds those that `op` needs, if it is of that
// family, after `checks.guard(op)`.
#pragma once

#include "compiler/checks/check_builder.h"

namespace rt::checks {

/// The operands of a linalg op against its indexing maps.
void checkIndexingMaps(CheckBuilder &checks, mlir::Operation *op);
/// Sizes that must agree or fit: allocations, casts, reshapes, slices, copies and the like.
void checkShapes(CheckBuilder &checks, mlir::Operation *op);
/// Ops that assume something of a memref's strides, or of the buffer behind it.
void checkLayout(CheckBuilder &checks, mlir::Operation *op);
/// A tensor.extract or tensor.insert that folding may remove before it becomes a load or a store.
void checkFoldableAccess(CheckBuilder &checks, mlir::Operation *op);
/// Loads and stores of scalars and vectors.
void checkAccess(CheckBuilder &checks, mlir::Operation *op);
/// Integer divisions and loop steps. It may replace the divisor or the step.
void checkDivision(CheckBuilder &checks, mlir::Operation *op);

/// "`what` is 3, but `expectedWhat` is 2".
void requireSameSize(CheckBuilder &checks, Index size, const llvm::Twine &what, Index expected,
                     const llvm::Twine &expectedWhat);
/// The bytes that one element takes in memory, at least.
int64_t elementBytes(mlir::Type element);

/// Calls `check` on the ops under `root`, outer ones first, but not on those that need no checks.
void forEachCheckedOp(mlir::Operation *root,
                      llvm::function_ref<void(CheckBuilder &, mlir::Operation *)> check);

} // namespace rt::checks
