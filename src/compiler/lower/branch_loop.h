// What a loop of branches in the llvm dialect tells of its own length.
#pragma once

#include "mlir/Analysis/CFGLoopInfo.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"

namespace rt::lower {

/// Gives the loop one way in, by a plain branch, unless it has that. True if it added a block.
bool addPreheader(mlir::CFGLoop &loop);

/// The one way in.
mlir::LLVM::BrOp entranceOf(const mlir::CFGLoop &loop);

/// Whether `block` runs in each iteration that another follows.
bool runsEachIteration(const mlir::CFGLoop &loop, mlir::Block *block,
                       mlir::DominanceInfo &dominance);

/// A loop in the form that scf.for lowers to.
struct CountedLoop {
  static std::optional<CountedLoop> of(const mlir::CFGLoop &loop);

  /// A bound, if constants give one.
  std::optional<uint64_t> mostTrips() const;

  /// Ends the header, and leaves the loop unless `counter` is less than `bound`.
  mlir::LLVM::CondBrOp test;
  mlir::BlockArgument counter;
  mlir::Value start;
  /// A constant, or defined before the loop.
  mlir::Value bound;
  uint64_t step;
  bool isSigned;
};

/// Whether each iteration touches memory further along, so that a buffer's size bounds the loop.
bool walksMemory(const mlir::CFGLoop &loop, mlir::DominanceInfo &dominance);

/// Of the loads and stores in the loop and those within it.
llvm::SmallVector<mlir::Value> addressesIn(const mlir::CFGLoop &loop);

/// The values in the loop that are computed from `source`.
llvm::SetVector<mlir::Value> dependentsOf(mlir::Value source, const mlir::CFGLoop &loop);

} // namespace rt::lower
