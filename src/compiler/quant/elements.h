// Where the numbers in a linalg op's body come from, across the elementwise ops before it.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <optional>

namespace rt::qdq {

/// A scalar, or a tensor with the map from some loops to its elements.
struct Mapped {
  mlir::Value value;
  mlir::AffineMap map;

  static Mapped scalar(mlir::Value value, unsigned loops) {
    return {value, mlir::AffineMap::get(loops, 0, value.getContext())};
  }
  static Mapped whole(mlir::Value tensor);
  bool isScalar() const { return !llvm::isa<mlir::ShapedType>(value.getType()); }
  /// The same, for other loops that `step` maps to these.
  Mapped after(mlir::AffineMap step) const { return {value, map.compose(step)}; }
};

/// A value in the body of `op`, with the map from some loops to those of `op`.
struct Element {
  mlir::linalg::LinalgOp op;
  mlir::Value value;
  mlir::AffineMap loops;

  Element sibling(mlir::Value other) const { return {op, other, loops}; }
  Element operand(unsigned index) const {
    return sibling(value.getDefiningOp()->getOperand(index));
  }
};

/// The operand that the element is read from, or the scalar from outside the body that it is.
std::optional<Mapped> sourceOf(const Element &element);
/// What the elementwise op that makes `tensor` yields for it.
std::optional<Element> producerOf(const Mapped &tensor);
/// Looks through transposes, broadcasts and fills.
Mapped skipMoves(Mapped tensor);

/// The constant behind any reshapes, which keep the row-major order.
mlir::Attribute constantBehind(mlir::Value value);
/// The numbers of a constant scalar or tensor; only one if all are equal.
std::optional<llvm::SmallVector<double>> numbersOf(mlir::Value value, bool isUnsigned = false);

/// `parameter`, which is mapped from the positions in the op's source, as mapped from those in its
/// result. The op reshapes, casts, slices or pads.
std::optional<Mapped> mapAcross(mlir::ImplicitLocOpBuilder &builder, const Mapped &parameter,
                                mlir::Operation *op);
/// A tensor as a broadcast of a smaller one, if it is that, however reshaped.
Mapped withoutBroadcast(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor);

/// The body gets the inputs' elements, and then the destination's.
using ElementBody = llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::ValueRange)>;
/// A generic op, in which the loops that `destination` does not follow are reductions.
mlir::Value buildGeneric(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<Mapped> inputs,
                         const Mapped &destination, ElementBody body);
/// A `tensor.empty` with the shape of `sample`.
mlir::Value emptyOfShape(mlir::ImplicitLocOpBuilder &builder, mlir::Value sample,
                         mlir::Type element);
mlir::Value filledWith(mlir::ImplicitLocOpBuilder &builder, mlir::Value empty, mlir::Value scalar);

} // namespace rt::qdq
