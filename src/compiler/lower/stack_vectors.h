// Gives single lanes of vectors, at positions that are only known at run time.
#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/IR/SymbolTable.h"

namespace rt::lower {

/// Runs `body` in a nest of loops, at each position in `shape`.
void forEachLane(Emitter &emit, llvm::ArrayRef<int64_t> shape,
                 llvm::function_ref<void(mlir::ValueRange)> body);
/// Empty for a scalar.
llvm::ArrayRef<int64_t> shapeOf(mlir::Value value);

/// A vector is either kept in a buffer on the stack, or deferred: each of its lanes is then
/// computed where it is needed. A scalar counts as a vector whose lanes are all the same.
class StackVectors {
public:
  explicit StackVectors(mlir::ModuleOp module) : module_(module) {}

  /// Whether each lane of the op's results follows from a few lanes of its operands.
  static bool isLanewise(mlir::Operation *op);
  /// Whether that takes no arithmetic on the lanes, as in a transposition.
  static bool isView(mlir::Operation *op);

  void defer(mlir::Value vector) { deferred_.insert(vector); }
  bool isDeferred(mlir::Value vector) const { return deferred_.contains(vector); }
  void bind(mlir::Value vector, mlir::Value buffer) { buffers_[vector] = buffer; }
  /// Null for a deferred vector, and for one whose lanes nobody has asked for.
  mlir::Value bufferOf(mlir::Value vector) const { return buffers_.lookup(vector); }
  /// Room for a vector like this one, which the code around its definition can reach.
  mlir::Value newBuffer(mlir::Value vector);

  mlir::Value lane(Emitter &emit, mlir::Value vector, mlir::ValueRange position);
  void fill(Emitter &emit, mlir::Value buffer, mlir::Value vector);
  /// A new buffer with the lanes of `vector`.
  mlir::Value copyOf(Emitter &emit, mlir::Value vector);
  /// Computes a deferred vector once, and keeps it from then on.
  void keep(Emitter &emit, mlir::Value vector);
  /// Loads a kept vector as one value, for the ops that still use it as one.
  void restore(mlir::Value vector);

  /// Ends the work: buffers that are never in use at the same time become one.
  void shareBuffers();

private:
  mlir::Value compute(Emitter &emit, mlir::OpResult vector, mlir::ValueRange position);
  mlir::Value constantLane(Emitter &emit, mlir::DenseElementsAttr numbers,
                           mlir::ValueRange position);
  mlir::Value spill(mlir::Value vector);

  mlir::ModuleOp module_;
  std::optional<mlir::SymbolTable> symbols_;
  llvm::DenseMap<mlir::Attribute, mlir::StringAttr> constants_;
  llvm::DenseSet<mlir::Value> deferred_;
  llvm::DenseMap<mlir::Value, mlir::Value> buffers_;
  llvm::SmallVector<mlir::Value> allocated_;
};

} // namespace rt::lower
