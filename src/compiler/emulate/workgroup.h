// One workgroup on one CPU thread. Its threads take turns, and keep in arrays, with an element for
// each thread, the values that they need on a later turn.
#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

namespace rt::emulate {

/// Whether each turn computes the op's results again, so that they need no array.
bool isRecomputed(mlir::Operation *op);
/// Whether the op is a meeting of threads: a barrier, a shuffle or a reduction.
bool isCollective(mlir::Operation *op);
bool holdsCollective(mlir::Operation *root);

class Workgroup;

/// One thread's turn.
class Turn {
public:
  Turn(Workgroup &group, mlir::Value thread);

  /// The thread's number in its workgroup.
  mlir::Value thread() const { return thread_; }
  /// What a value of the kernel's is for this thread.
  mlir::Value get(mlir::Value original);
  /// Sets it for later turns.
  void keep(mlir::Value original, mlir::Value value);
  /// Gives each of `to` what its partner in `from` is now.
  void pass(mlir::ValueRange from, mlir::ValueRange to);
  void run(mlir::Operation *original);
  void define(mlir::Value original, mlir::Value value) { values_.map(original, value); }

private:
  Workgroup &group_;
  mlir::Value thread_;
  mlir::IRMapping values_;
};

class Workgroup {
public:
  /// `kernel` holds what one thread does, in terms of `thread`, its number. The code for `size`
  /// threads is built before it.
  Workgroup(mlir::Operation *kernel, mlir::Value thread, mlir::Value size, int64_t lanes);

  lower::Emitter &emit() { return emit_; }
  mlir::Value size() const { return size_; }
  /// The size of a subgroup.
  int64_t lanes() const { return lanes_; }
  mlir::Value constant(int64_t value) { return mlir::arith::ConstantIndexOp::create(emit_, value); }

  /// Gives a turn to each thread for which `mask`, an array of i1, holds. A null mask holds for
  /// all.
  void forEachThread(mlir::Value mask, llvm::function_ref<void(Turn &)> body);
  /// Folds `step` over [begin, end).
  llvm::SmallVector<mlir::Value>
  fold(mlir::Value begin, mlir::Value end, mlir::ValueRange initial,
       llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value, mlir::ValueRange)> step);

  mlir::Value newArray(mlir::Type element);
  /// `bytes` for each thread, in a row.
  mlir::Value newBytes(int64_t bytes, mlir::Attribute memorySpace);
  mlir::Value load(mlir::Value array, mlir::Value thread);
  void store(mlir::Value value, mlir::Value array, mlir::Value thread);

  /// Has each turn make `original` for itself, from its thread's number.
  void derive(mlir::Value original, std::function<mlir::Value(mlir::Value)> make);
  /// Whether an array was asked for that cannot be. That has been reported.
  bool hasFailed() const { return failed_; }

private:
  friend class Turn;
  mlir::Value allocate(mlir::Type element, int64_t perThread, mlir::Attribute memorySpace);
  mlir::Value arrayOf(mlir::Value original);

  mlir::Operation *kernel_;
  mlir::Value thread_;
  mlir::Value size_;
  int64_t lanes_;
  lower::Emitter emit_;
  /// Arrays are allocated before this op.
  mlir::Operation *start_;
  llvm::DenseMap<mlir::Value, mlir::Value> arrays_;
  llvm::DenseMap<mlir::Value, std::function<mlir::Value(mlir::Value)>> derived_;
  bool failed_ = false;
};

/// Runs an op for which isCollective holds, for the threads of `mask`.
void emitCollective(Workgroup &group, mlir::Operation *op, mlir::Value mask);

/// Replaces `kernel`, a one-block op, with code for all threads.
mlir::LogicalResult runInLockstep(mlir::Operation *kernel, mlir::Value thread, mlir::Value size,
                                  int64_t lanes);

} // namespace rt::emulate
