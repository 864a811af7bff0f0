// The body of a linalg op, where some of its sparse operands have no entry.
#pragma once

#include "compiler/sparse/callee.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace rt::sparse {

/// What is known of a value.
struct Fact {
  /// The value that it equals; null if it is `zero` or `constant`.
  mlir::Value source{};
  mlir::TypedAttr constant{};
  bool zero = false;
  /// A semiring op gave no value at all. It is `zero` too.
  bool missing = false;
  /// A semiring op gave it, so even a zero is an entry.
  bool stored = false;
  /// It is there only if this holds, and is `otherwise`, or else zero, where not.
  mlir::Value guard{};
  mlir::Value otherwise{};

  bool isAbsent() const { return zero && !stored; }
};

struct Outcome {
  mlir::Value value;
  /// Whether there is a value; null if there always is.
  mlir::Value keep;
};

class Case {
public:
  /// `absent` are arguments of the body.
  Case(mlir::linalg::GenericOp op, llvm::ArrayRef<mlir::Value> absent);

  const Fact &result() const { return result_; }

  /// `supply` gives, at `width`, an argument of the body, a `linalg.index` or a value from outside.
  Outcome emit(Emitter &emit, int64_t width,
               llvm::function_ref<mlir::Value(mlir::Value)> supply) const;

private:
  friend class CaseEmitter;

  Fact factOf(mlir::Value value) const;
  Fact visit(mlir::Block &block);
  Fact enter(mlir::Region &region, llvm::ArrayRef<Fact> arguments);
  std::optional<Fact> visitSemiringOp(mlir::Operation *op);
  std::optional<Fact> simplify(mlir::Operation *op) const;
  std::optional<Fact> fold(mlir::Operation *op) const;

  mlir::linalg::GenericOp op_;
  llvm::DenseMap<mlir::Value, Fact> facts_;
  llvm::SmallVector<mlir::Operation *> checks_;
  Fact result_;
};

bool usesSemiring(mlir::linalg::GenericOp op);
/// Whether a kernel can run the body: it has no effects, and only reads elements of dense tensors.
bool isSelfContained(mlir::linalg::GenericOp op);
/// How many lanes fill a register; 1 if an op has no vector form, or may fail.
int64_t widthOfBody(mlir::linalg::GenericOp op, const Settings &settings);
/// The op by which the result takes in each new value, if the order is free; or null.
mlir::Operation *combinerOf(mlir::linalg::GenericOp op, const Settings &settings);
/// The identity of the body's `sparse_tensor.reduce`, or null.
mlir::Value identityOf(mlir::linalg::GenericOp op);

} // namespace rt::sparse
