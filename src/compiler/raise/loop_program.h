// A nest of affine.for or scf.for loops, read as assignments with linear indices.
#pragma once

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <map>

namespace rt::raising {

/// `offset + sum(steps[loop] * the iteration of that loop)`. The expressions are over the program's
/// symbols.
struct LinearIndex {
  mlir::AffineExpr offset;
  std::map<unsigned, mlir::AffineExpr> steps;

  bool operator==(const LinearIndex &other) const = default;
};

/// One element of a memref, or of the array that holds a loop-carried value for each iteration of
/// the loops around it. That array is named by the value's block argument.
struct Reference {
  mlir::Value buffer;
  llvm::SmallVector<LinearIndex> indices;

  bool operator==(const Reference &other) const = default;
  bool isCarried() const;
  /// The loops that move it, by dimension.
  llvm::SetVector<unsigned> loops() const;
};

struct Loop {
  mlir::Value counter;
  mlir::AffineExpr first;
  mlir::AffineExpr count;
  int64_t step;
};

struct Assignment {
  llvm::SmallVector<unsigned> loops; // outermost first
  Reference target;
  mlir::Value value;
  llvm::MapVector<mlir::Value, Reference> reads;
  /// The arithmetic that leads from the reads and the counters to the value, in order.
  llvm::SetVector<mlir::Operation *> ops;
};

struct LoopProgram {
  llvm::SetVector<mlir::Value> symbols;
  llvm::SmallVector<Loop> loops;
  llvm::SmallVector<Assignment, 0> assignments;
  /// Where each result of the outermost loop ends up.
  llvm::SmallVector<Reference> results;
};

/// Nothing unless the loops are a box, and hold only loads, stores and arithmetic that cannot fail.
/// Such arithmetic that no loop changes is moved out first.
std::optional<LoopProgram> readLoopProgram(mlir::Operation *outermost);

/// Whether each assignment may run through all of its loops before the next starts, and in any
/// order of the loops that move its target. That takes two things on trust: different memrefs do
/// not overlap, and no target index has one value in two iterations of its loops.
bool canDistribute(const LoopProgram &program);

} // namespace rt::raising
