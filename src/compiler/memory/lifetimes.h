// When each carrier of a function is in use.
#pragma once

#include "compiler/memory/buffer_flow.h"

#include "mlir/IR/Dominance.h"

namespace rt {

/// A closed range of positions in the function's text.
struct Span {
  unsigned first = 0, last = 0;

  bool overlaps(Span other) const { return first <= other.last && other.first <= last; }
  void extend(Span other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

/// Answers only for the ops that the function had when this was made.
class Lifetimes {
public:
  Lifetimes(mlir::func::FuncOp function, BufferFlow &flow);

  Span spanOf(mlir::Operation *op) const { return opSpans.at(op); }
  Span spanOf(mlir::Region &region) const {
    return {blockSpans.at(&region.front()).first, blockSpans.at(&region.back()).last};
  }
  /// Covers every position at which the carrier's buffer is still needed.
  Span spanOf(const Carrier &carrier) const { return lifetimes.at(&carrier).span; }
  /// The ops of the carrier's own region after which it is no longer needed.
  llvm::ArrayRef<mlir::Operation *> lastUsers(const Carrier &carrier) const {
    return lifetimes.at(&carrier).lastUsers;
  }
  /// The op that followed `op`, which is no terminator.
  mlir::Operation *opAfter(mlir::Operation *op) const;
  /// Whether the carrier is known just before `op`, and may be needed by it or later.
  bool isLiveBefore(const Carrier &carrier, mlir::Operation *op) const;
  /// Whether `op` may run more than once in one run of `outer`.
  bool repeats(mlir::Operation *op, mlir::Region *outer) const;

private:
  struct Lifetime {
    Span span;
    llvm::SmallVector<mlir::Operation *, 1> lastUsers;
  };

  void number(mlir::Region &region, unsigned &next);
  Lifetime measure(const Carrier &carrier) const;

  mlir::DominanceInfo dominance;
  llvm::DenseMap<mlir::Operation *, Span> opSpans;
  llvm::DenseMap<mlir::Block *, Span> blockSpans;
  llvm::DenseSet<mlir::Block *> blocksInCycles;
  llvm::DenseMap<const Carrier *, Lifetime> lifetimes;
};

} // namespace rt
