// Where each buffer of a function comes from, and where it goes.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

namespace rt {

/// A memref value that is no view of another, together with its views.
struct Carrier {
  enum class Origin {
    Allocation, ///< `memref.alloc` or `alloca`
    Call,       ///< a result that the callee may have allocated, and that is ours to free
    Argument,
    Merge,   ///< one of its `sources`: a loop's argument, a select, ...
    Foreign, ///< a global, or anything else that is not ours
  };

  mlir::Value value;
  Origin origin = Origin::Foreign;
  /// The uses of the value and of its views.
  llvm::SmallVector<mlir::OpOperand *> uses;
  /// The carriers whose buffer this one may hold, and those that may hold this one's.
  llvm::SmallVector<Carrier *> sources, targets;

  // Each of these is also set if it holds for a target.
  bool escapes = false; ///< used in ways that we cannot follow
  bool freed = false;   ///< by the user's code
  bool returned = false;

  /// The plan decides when this buffer is freed.
  bool isOurs() const {
    return (origin == Origin::Allocation || origin == Origin::Call) && !escapes && !freed;
  }
  /// This carrier and all that its buffer may reach.
  llvm::SmallVector<Carrier *> reach();
};

/// What a call does with buffers, as its caller needs to know.
struct CallSummary {
  struct Argument {
    bool escapes = false;
    bool freed = false;
    bool operator==(const Argument &) const = default;
  };
  struct Result {
    bool mayBeNew = false;
    bool mayBeForeign = false;
    llvm::SetVector<unsigned> arguments; ///< that it may be a view of
    llvm::SetVector<unsigned> twins;     ///< earlier results that may be the same new buffer
    bool operator==(const Result &) const = default;
  };
  llvm::SmallVector<Argument> arguments;
  llvm::SmallVector<Result> results;
  bool operator==(const CallSummary &) const = default;
};

using CallSummaries = llvm::DenseMap<llvm::StringRef, CallSummary>;
CallSummaries summarizeCalls(mlir::ModuleOp module);

/// The function body or parallel body around `region`. Each run of one has temporaries of its own.
mlir::Region *taskOf(mlir::Region *region);
/// The terminators that end a run of `region`.
llvm::SmallVector<mlir::Operation *> exitsOf(mlir::Region &region);

class BufferFlow {
public:
  BufferFlow(mlir::func::FuncOp function, const CallSummaries &summaries);

  /// In a fixed order.
  std::deque<Carrier> &carriers() { return allCarriers; }
  CallSummary summarize();

private:
  Carrier &carrierOf(mlir::Value buffer);
  void connect(mlir::Value from, mlir::Value to);
  void visit(mlir::Operation *op);
  void visitCall(mlir::func::CallOp call);
  void visitOther(mlir::Operation *op);
  void propagate(bool Carrier::*flag);

  mlir::func::FuncOp function;
  const CallSummaries &summaries;
  std::deque<Carrier> allCarriers;
  llvm::DenseMap<mlir::Value, Carrier *> carrierByValue;
};

} // namespace rt
