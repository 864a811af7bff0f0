// What the lowerings of TOSA's ops build with.
#pragma once

#include "compiler/quant/elements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace rt::from_tosa {

using qdq::buildGeneric;
using qdq::ElementBody;
using qdq::Mapped;
using Body = mlir::ImplicitLocOpBuilder;
using Size = mlir::OpFoldResult;
using Sizes = llvm::SmallVector<Size>;

/// The sizes of tensors and the contents of shapes. Equal sizes are mostly one value, which spares
/// an elementwise op the test for a broadcast.
using KnownSizes = llvm::DenseMap<mlir::Value, Sizes>;

/// What an op's types said before all integers became signless.
struct Signs {
  bool inputIsUnsigned = false, resultIsUnsigned = false;
};

/// Builds before one op.
class Lowering : public mlir::ImplicitLocOpBuilder, public Signs {
public:
  Lowering(mlir::Operation *op, Signs signs, KnownSizes &known)
      : ImplicitLocOpBuilder(op->getLoc(), op), Signs(signs), op(op), known_(known) {}

  /// An operand, with all that is known of its shape.
  mlir::Value input(unsigned index) const;
  /// The one element of an operand.
  mlir::Value scalar(unsigned index);
  Sizes shape(unsigned index) const { return known_.lookup(op->getOperand(index)); }
  mlir::Type resultElement() const { return getElementTypeOrSelf(op->getResult(0)); }

  Sizes sizesOf(mlir::Value tensor);
  mlir::Value withSizes(mlir::Value tensor, const Sizes &sizes);
  mlir::AffineExpr loop(unsigned position) { return getAffineDimExpr(position); }
  mlir::AffineMap map(unsigned loops, llvm::ArrayRef<mlir::AffineExpr> indices) {
    return mlir::AffineMap::get(loops, 0, indices, getContext());
  }
  /// `formula` has a symbol for each of `operands`.
  Size compute(mlir::AffineExpr formula, llvm::ArrayRef<Size> operands);
  mlir::AffineExpr symbol(unsigned position) { return getAffineSymbolExpr(position); }
  mlir::Value valueOf(Size size);
  /// Ends the call unless the two compare so.
  void require(mlir::arith::CmpIPredicate predicate, Size left, Size right,
               llvm::StringRef problem);

  mlir::Value filled(const Sizes &sizes, mlir::Value scalar);
  /// A new tensor, computed element by element.
  mlir::Value generate(const Sizes &sizes, mlir::Type element, llvm::ArrayRef<Mapped> inputs,
                       ElementBody body);
  /// A tensor whose first `sizes.size()` loops are its dimensions, and the others are reduced.
  mlir::Value reduce(const Sizes &sizes, mlir::Value start, llvm::ArrayRef<Mapped> inputs,
                     ElementBody body);
  /// `tensor` as an operand of loops of `sizes`, of which its dimensions are the last.
  Mapped broadcast(mlir::Value tensor, const Sizes &sizes);
  mlir::Value converted(mlir::Value tensor, mlir::Type element);
  mlir::Value reshaped(mlir::Value tensor, const Sizes &sizes);
  mlir::Value reversed(mlir::Value tensor, unsigned axis);
  mlir::Value padded(mlir::Value tensor, const Sizes &low, const Sizes &high, mlir::Value border);

  mlir::Operation *const op;

private:
  KnownSizes &known_;
};

mlir::Value number(Body &body, mlir::Type type, int64_t value);
mlir::Value real(Body &body, mlir::Type type, double value);
/// Between floats, between integers, or from an integer to a float.
mlir::Value convert(Body &body, mlir::Value value, mlir::Type to, bool isUnsigned = false);
/// Clamps a signed integer to the range of a narrower type.
mlir::Value saturate(Body &body, mlir::Value value, mlir::Type to, bool isUnsigned);
/// `value * multiplier / 2^shift`, rounded as TOSA does it. All are i64.
mlir::Value applyScale(Body &body, mlir::Value value, mlir::Value multiplier, mlir::Value shift,
                       bool roundsTwice = false);
mlir::Value add(Body &body, mlir::Value left, mlir::Value right);
mlir::Value multiply(Body &body, mlir::Value left, mlir::Value right);
/// f32 for a narrower float.
mlir::Type accumulatorFor(mlir::Type element);

/// The larger or the smaller of two numbers, by an op's signs and `nan_mode`.
struct Extremum {
  Extremum(const Lowering &lowering, bool isMaximum);
  mlir::Value of(Body &body, mlir::Value left, mlir::Value right) const;
  mlir::Value neutral(Body &body, mlir::Type type) const;

  bool isMaximum, isUnsigned, ignoresNan;
};

// Each gives the results of the ops of one family, and nothing for any other op.
using Results = llvm::SmallVector<mlir::Value, 2>;
Results lowerElementwise(Lowering &lowering);
Results lowerContraction(Lowering &lowering);
Results lowerReduction(Lowering &lowering);
Results lowerMovement(Lowering &lowering);
/// For an op that gives a `!tosa.shape`.
std::optional<Sizes> evaluateShape(Lowering &lowering);

} // namespace rt::from_tosa
