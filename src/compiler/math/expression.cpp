#include "compiler/math/expression.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;

namespace rt::numerics {
namespace {

template <typename FloatOp, typename IntegerOp>
Expr arithmetic(Operand a, Operand b) {
  Expr left = a.beside(b), right = b.beside(a);
  return left.isFloat() ? left.apply<FloatOp>(right) : left.apply<IntegerOp>(right);
}

Expr compare(Expr a, Operand b, arith::CmpFPredicate forFloats, arith::CmpIPredicate forIntegers) {
  ExprBuilder &builder = a.builder();
  Value right = b.beside(a).value();
  if (a.isFloat())
    return {builder, arith::CmpFOp::create(builder, forFloats, a.value(), right)};
  return {builder, arith::CmpIOp::create(builder, forIntegers, a.value(), right)};
}

} // namespace

Type Expr::elementType() const { return getElementTypeOrSelf(type()); }

Type Expr::withElement(Type element) const {
  auto vector = dyn_cast<VectorType>(type());
  return vector ? vector.clone(element) : element;
}

Expr Expr::constant(double number) const {
  TypedAttr attribute;
  if (isFloat()) {
    attribute = owner->getFloatAttr(elementType(), number);
  } else {
    APInt integer(64, static_cast<int64_t>(number), /*isSigned=*/true);
    unsigned width = elementType().isIndex() ? 64 : elementType().getIntOrFloatBitWidth();
    attribute = owner->getIntegerAttr(elementType(), integer.sextOrTrunc(width));
  }
  if (auto vector = dyn_cast<VectorType>(type()))
    attribute = DenseElementsAttr::get(vector, Attribute(attribute));
  return {*owner, arith::ConstantOp::create(*owner, attribute)};
}

std::optional<double> Expr::constantValue() const {
  Value source = result;
  while (isa_and_nonnull<vector::BroadcastOp, vector::ExtractOp, arith::ExtFOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  APFloat real(0.0);
  if (matchPattern(source, m_ConstantFloat(&real)) &&
      APFloat::getSizeInBits(real.getSemantics()) <= 64)
    return real.convertToDouble();
  APInt integer;
  if (matchPattern(source, m_ConstantInt(&integer)) && integer.isSignedIntN(53))
    return static_cast<double>(integer.getSExtValue());
  return std::nullopt;
}

Expr Expr::to(Type element) const {
  if (elementType() == element)
    return *this;
  if (!isFloat())
    return cast<arith::SIToFPOp>(element);
  if (elementType().getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return cast<arith::ExtFOp>(element);
  return cast<arith::TruncFOp>(element);
}

Expr Expr::bits() const {
  return cast<arith::BitcastOp>(owner->getIntegerType(elementType().getIntOrFloatBitWidth()));
}

Expr Expr::bitsAsFloat() const {
  return cast<arith::BitcastOp>(elementType().isInteger(32) ? owner->getF32Type()
                                                            : owner->getF64Type());
}

Expr operator+(Operand a, Operand b) { return arithmetic<arith::AddFOp, arith::AddIOp>(a, b); }
Expr operator-(Operand a, Operand b) { return arithmetic<arith::SubFOp, arith::SubIOp>(a, b); }
Expr operator*(Operand a, Operand b) { return arithmetic<arith::MulFOp, arith::MulIOp>(a, b); }
Expr operator/(Operand a, Operand b) { return a.beside(b).apply<arith::DivFOp>(b.beside(a)); }
Expr operator-(Expr a) { return a.isFloat() ? a.apply<arith::NegFOp>() : 0 - a; }
Expr operator&(Expr a, Operand b) { return a.apply<arith::AndIOp>(b.beside(a)); }
Expr operator|(Expr a, Operand b) { return a.apply<arith::OrIOp>(b.beside(a)); }
Expr operator^(Expr a, Operand b) { return a.apply<arith::XOrIOp>(b.beside(a)); }
Expr operator~(Expr a) { return a ^ -1; }
Expr operator<<(Expr a, Operand b) { return a.apply<arith::ShLIOp>(b.beside(a)); }
Expr operator>>(Expr a, Operand b) { return a.apply<arith::ShRUIOp>(b.beside(a)); }

Expr operator<(Expr a, Operand b) {
  return compare(a, b, arith::CmpFPredicate::OLT, arith::CmpIPredicate::slt);
}
Expr operator>(Expr a, Operand b) {
  return compare(a, b, arith::CmpFPredicate::OGT, arith::CmpIPredicate::sgt);
}
Expr operator>=(Expr a, Operand b) {
  return compare(a, b, arith::CmpFPredicate::OGE, arith::CmpIPredicate::sge);
}
Expr equal(Expr a, Operand b) {
  return compare(a, b, arith::CmpFPredicate::OEQ, arith::CmpIPredicate::eq);
}
Expr unequal(Expr a, Operand b) {
  return compare(a, b, arith::CmpFPredicate::UNE, arith::CmpIPredicate::ne);
}
Expr isNan(Expr x) { return unequal(x, x); }
Expr isInfinite(Expr x) { return equal(abs(x), INFINITY); }
Expr hasSignBit(Expr x) { return x.bits() < 0; }

Expr select(Expr condition, Operand ifTrue, Operand ifFalse) {
  return condition.apply<arith::SelectOp>(ifTrue.beside(ifFalse), ifFalse.beside(ifTrue));
}

Expr atLeast(Expr x, Operand low) {
  Expr bound = low.beside(x);
  return select(bound > x, bound, x);
}

Expr atMost(Expr x, Operand high) {
  Expr bound = high.beside(x);
  return select(bound < x, bound, x);
}

Expr abs(Expr x) { return x.isFloat() ? x.apply<math::AbsFOp>() : select(x < 0, -x, x); }
Expr sqrt(Expr x) { return x.apply<math::SqrtOp>(); }
Expr copySign(Expr magnitude, Expr sign) { return magnitude.apply<math::CopySignOp>(sign); }

Expr mulAdd(Expr a, Operand b, Operand c) {
  if (!a.builder().hasFma)
    return a * b + c;
  return a.apply<math::FmaOp>(b.beside(a), c.beside(a));
}

Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Expr anyLane(Expr condition) {
  if (!isa<VectorType>(condition.type()))
    return condition;
  ExprBuilder &builder = condition.builder();
  return {builder,
          vector::ReductionOp::create(builder, vector::CombiningKind::OR, condition.value())};
}

Expr ifAnyLane(Expr condition, function_ref<Expr()> rare, Expr usual) {
  ExprBuilder &builder = condition.builder();
  auto branch = scf::IfOp::create(builder, usual.type(), anyLane(condition).value(),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, rare().value());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, usual.value());
  return {builder, branch.getResult(0)};
}

Expr piecewise(ArrayRef<Expr> operands, int64_t rank, ExprFunction function) {
  auto type = dyn_cast<VectorType>(operands.front().type());
  if (!type || (rank == 1 && type.getRank() == 1))
    return function(operands);
  ExprBuilder &builder = operands.front().builder();
  ArrayRef<int64_t> outer = type.getShape().drop_back(std::min(rank, type.getRank()));
  SmallVector<int64_t> strides = computeStrides(outer);
  Value whole = operands.front().value();
  for (int64_t piece : llvm::seq(computeProduct(outer))) {
    SmallVector<int64_t> position = delinearize(piece, strides);
    auto pieces = llvm::map_to_vector<3>(operands, [&](Expr operand) {
      return Expr(builder, vector::ExtractOp::create(builder, operand.value(), position));
    });
    whole = vector::InsertOp::create(builder, function(pieces).value(), whole, position);
  }
  return {builder, whole};
}

} // namespace rt::numerics
