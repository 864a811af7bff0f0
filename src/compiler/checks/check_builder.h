// Writes checks as C++ expressions:
//
//   checks.require(within(index, checks.sizeOf(buffer, 0)), "index %d is out of bounds", {index});
//
// What can be proved folds to a constant, and a check that holds leaves no op behind. Arithmetic is
// in the index dialect, whose ops a schedule is not likely to look for.
#pragma once

#include "compiler/checks/prover.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/DenseSet.h"

namespace rt::checks {

class CheckBuilder;

struct Index {
  CheckBuilder *builder;
  mlir::Value value;

  std::optional<int64_t> constant() const;
};

struct Condition {
  CheckBuilder *builder;
  mlir::Value value;

  bool isTrue() const;
  bool isFalse() const;
};

class CheckBuilder : private mlir::OpBuilder::Listener, public mlir::ImplicitLocOpBuilder {
public:
  explicit CheckBuilder(mlir::MLIRContext *context);
  /// Erases the ops that it built and that nothing uses.
  ~CheckBuilder() override;
  CheckBuilder(const CheckBuilder &) = delete;
  CheckBuilder &operator=(const CheckBuilder &) = delete;

  /// Checks now go before `op`, or before the op that holds it if they cannot stand beside it.
  void guard(mlir::Operation *op);
  /// The message is that of `rt.check`.
  void require(Condition condition, const llvm::Twine &message, llvm::ArrayRef<Index> values = {});
  /// The same, after the name of the guarded op.
  void requireOfOp(Condition condition, const llvm::Twine &message,
                   llvm::ArrayRef<Index> values = {});

  Index index(int64_t number);
  Index index(mlir::OpFoldResult value);
  llvm::SmallVector<Index> indices(llvm::ArrayRef<mlir::OpFoldResult> values);
  Condition boolean(bool holds);

  /// The size of a ranked tensor or memref, from the values that it was made of. A `dim` of an
  /// intermediate tensor would be a second use, and keep its producer from fusing.
  Index sizeOf(mlir::Value shaped, int64_t dim);
  llvm::SmallVector<Index> sizesOf(mlir::Value shaped);
  /// The size of each loop of a linalg op, or none if a loop indexes no dimension alone.
  llvm::SmallVector<Index> loopSizesOf(mlir::Operation *op);
  /// These two take unranked values too.
  Index rankOf(mlir::Value shaped);
  Index sizeOf(mlir::Value shaped, Index dim);

  /// Folds `step` over 0 to count - 1: in line for a small constant, otherwise in a loop.
  Index reduce(Index count, Index initial, llvm::function_ref<Index(Index total, Index i)> step);
  void forEach(Index count, llvm::function_ref<void(Index)> body);

  bool provesGap(Index a, Index b, int64_t gap) { return prover.provesGap(a.value, b.value, gap); }
  /// Whether this block has a check that the two are equal. After this call it counts as having
  /// one.
  bool noteEqual(Index a, Index b);

private:
  void notifyOperationInserted(mlir::Operation *op, InsertPoint previous) override;
  std::optional<Index> deriveSize(mlir::Value shaped, int64_t dim);

  Prover prover;
  llvm::StringRef guardedName;
  llvm::SmallVector<mlir::Operation *> built;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> sizes;
  llvm::DenseSet<std::tuple<mlir::Block *, mlir::Value, mlir::Value>> equalities;
};

/// An index, or a number.
class Term {
public:
  Term(Index index) : index(index) {}
  Term(int64_t number) : number(number) {}

  Index in(CheckBuilder *builder) const { return index ? *index : builder->index(number); }

private:
  std::optional<Index> index;
  int64_t number = 0;
};

// These wrap around.
Index operator+(Index a, Term b);
Index operator-(Index a, Term b);
Index operator*(Index a, Term b);
/// The product of two counts, or -1 if either is negative or it overflows.
Index countProduct(Index a, Term b);
Index countProduct(CheckBuilder &checks, llvm::ArrayRef<Index> counts);
/// The divisor must be positive.
Index floorDiv(Index a, Term b);
Index min(Index a, Term b);
Index max(Index a, Term b);
Index select(Condition condition, Term ifTrue, Term ifFalse);

Condition operator<(Index a, Term b);
Condition operator<=(Index a, Term b);
Condition operator>(Index a, Term b);
Condition operator>=(Index a, Term b);
Condition equal(Index a, Term b);
/// 0 <= index < size, for a size that is not negative.
Condition within(Index index, Term size);
Condition operator&(Condition a, Condition b);
Condition operator|(Condition a, Condition b);
/// Whether any of these sizes is zero.
Condition isEmpty(CheckBuilder &checks, llvm::ArrayRef<Index> sizes);

} // namespace rt::checks
