// Writes arithmetic on scalars or vectors as C++ expressions: each operator builds one op.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

#include <optional>

namespace rt::numerics {

/// Where expressions are built, and for what CPU.
class ExprBuilder : public mlir::ImplicitLocOpBuilder {
public:
  ExprBuilder(mlir::Operation *before, bool hasFma)
      : ImplicitLocOpBuilder(before->getLoc(), before), hasFma(hasFma) {}

  const bool hasFma;
};

class Operand;

/// A float, integer, boolean or complex value. Floats and integers may be vectors.
class Expr {
public:
  Expr(ExprBuilder &builder, mlir::Value value) : owner(&builder), result(value) {}

  ExprBuilder &builder() const { return *owner; }
  mlir::Value value() const { return result; }
  mlir::Type type() const { return result.getType(); }
  mlir::Type elementType() const;
  bool isFloat() const { return mlir::isa<mlir::FloatType>(elementType()); }

  /// A constant of the same type.
  Expr constant(double number) const;
  /// Its number, if it is the same constant in every lane.
  std::optional<double> constantValue() const;

  /// Builds an op with this value as its first operand.
  template <typename OpT, typename... Others>
  Expr apply(Others... others) const {
    return {*owner, OpT::create(*owner, result, others.value()...)};
  }
  /// Builds a cast to `element` that keeps the shape.
  template <typename OpT>
  Expr cast(mlir::Type element) const {
    return {*owner, OpT::create(*owner, withElement(element), result)};
  }

  /// Converts a float or a signed integer to a float type.
  Expr to(mlir::Type element) const;
  Expr toF32() const { return to(owner->getF32Type()); }
  Expr toF64() const { return to(owner->getF64Type()); }
  /// Reads a float's bits as an integer, and back as an f32 or f64.
  Expr bits() const;
  Expr bitsAsFloat() const;

private:
  mlir::Type withElement(mlir::Type element) const;

  ExprBuilder *owner;
  mlir::Value result;
};

/// An expression, or a number that takes the type of the expression beside it.
class Operand {
public:
  Operand(Expr expr) : expr(expr) {}
  Operand(double number) : number(number) {}

  Expr beside(const Operand &other) const { return expr ? *expr : other.expr->constant(number); }

private:
  std::optional<Expr> expr;
  double number = 0;
};

Expr operator+(Operand a, Operand b);
Expr operator-(Operand a, Operand b);
Expr operator*(Operand a, Operand b);
Expr operator/(Operand a, Operand b);
Expr operator-(Expr a);
Expr operator&(Expr a, Operand b);
Expr operator|(Expr a, Operand b);
Expr operator^(Expr a, Operand b);
Expr operator~(Expr a);
Expr operator<<(Expr a, Operand b);
/// Shifts zeros in.
Expr operator>>(Expr a, Operand b);

// As in C: integers are signed, and only != holds for a NaN.
Expr operator<(Expr a, Operand b);
Expr operator>(Expr a, Operand b);
Expr operator>=(Expr a, Operand b);
Expr equal(Expr a, Operand b);
Expr unequal(Expr a, Operand b);
Expr isNan(Expr x);
Expr isInfinite(Expr x);
Expr hasSignBit(Expr x);

Expr select(Expr condition, Operand ifTrue, Operand ifFalse);
/// These two pass a NaN in `x` on, and take one instruction.
Expr atLeast(Expr x, Operand low);
Expr atMost(Expr x, Operand high);
Expr abs(Expr x);
Expr sqrt(Expr x);
Expr copySign(Expr magnitude, Expr sign);

/// a * b + c, fused where the CPU can.
Expr mulAdd(Expr a, Operand b, Operand c);
/// The constant term comes first.
Expr polynomial(Expr x, llvm::ArrayRef<double> coefficients);

/// A scalar that says whether any lane of a boolean holds.
Expr anyLane(Expr condition);
/// `rare()` if any lane of `condition` holds, otherwise `usual`.
Expr ifAnyLane(Expr condition, llvm::function_ref<Expr()> rare, Expr usual);

using ExprFunction = llvm::function_ref<Expr(llvm::ArrayRef<Expr>)>;
/// Applies `function` to the pieces of `operands` that have rank `rank`: 0 for their scalars, 1 for
/// their rows. The result has the type of the first operand.
Expr piecewise(llvm::ArrayRef<Expr> operands, int64_t rank, ExprFunction function);

} // namespace rt::numerics
