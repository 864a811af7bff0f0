// Rewrites on tensors that prepare a function for One-Shot Bufferize.
#pragma once

#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace rt {

inline bool isTensor(mlir::Type type) { return llvm::isa<mlir::TensorType>(type); }
bool hasTensors(mlir::func::FuncOp function);

mlir::bufferization::OneShotBufferizationOptions bufferizationOptions();

/// A copy of a ranked tensor, in a buffer of its own.
mlir::Value copyTensor(mlir::OpBuilder &builder, mlir::Value tensor);

/// The operand that the tensor `value` is an update of, or null.
mlir::OpOperand *updatedOperand(mlir::Value value);

/// The tensor that a chain of updates starts from.
mlir::Value startOfUpdates(mlir::Value value);

/// Makes upstream count the destination as read, so that a copy of it keeps its values.
void markDestinationRead(mlir::linalg::LinalgOp op, mlir::OpOperand &destination);

/// Gives each op that writes into a `tensor.empty` one of its own.
void unshareEmptyTensors(mlir::func::FuncOp function);

/// Makes the producer of an inserted slice, or of a materialized tensor, write to the destination.
void computeInDestinations(mlir::func::FuncOp function);

/// The tensor's buffer, for good. An unranked one is only lent.
mlir::Value giveUp(mlir::OpBuilder &builder, mlir::Location loc, mlir::Value tensor);
/// Turns `tensor` into a buffer that was given up, and its uses into those of a `to_tensor`.
void receiveAsBuffer(mlir::OpBuilder &builder, mlir::Value tensor);

/// Leaves no loop that carries an unranked tensor.
void bufferizeUnrankedLoops(mlir::ModuleOp module);

/// Leaves no writable tensor that lives across a branch.
void bufferizeBranches(mlir::func::FuncOp function);

/// Cuts long chains of in-place updates into pieces that are analyzed apart.
void cutUpdateChains(mlir::func::FuncOp function, bool isCalled);

/// Copies what loops yield and what the `called` functions return, where its buffer is shared.
mlir::LogicalResult copySharedTensors(mlir::ModuleOp module,
                                      const llvm::DenseSet<llvm::StringRef> &called);

} // namespace rt
