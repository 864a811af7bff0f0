// Expands the math ops that LLVM has no instruction for.
//
//   %y = math.exp %x : vector<8xf32>   ->   clamp, reduce, polynomial, scale: 17 vector ops
//   %y = math.exp %x : f64             ->   llvm.call @rt.libm.exp(%x)
//
// Narrower floats are computed as f32. The reference pipeline calls libm for every type.
#include "compiler/math/float_functions.h"
#include "compiler/math/libm.h"
#include "compiler/math/passes.h"
#include "compiler/math/powers.h"
#include "compiler/settings.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace rt::numerics {
namespace {

using UnaryFunction = Expr (*)(Expr);

/// The ops that have their names in common with libm.
UnaryFunction unaryFunction(StringRef name) {
  return StringSwitch<UnaryFunction>(name)
      .Case("acos", f32::acos)
      .Case("acosh", f32::acosh)
      .Case("asin", f32::asin)
      .Case("asinh", f32::asinh)
      .Case("atan", f32::atan)
      .Case("atanh", f32::atanh)
      .Case("cbrt", f32::cbrt)
      .Case("cos", f32::cos)
      .Case("cosh", f32::cosh)
      .Case("erf", f32::erf)
      .Case("erfc", f32::erfc)
      .Case("exp", f32::exp)
      .Case("exp2", f32::exp2)
      .Case("expm1", f32::expm1)
      .Case("log", f32::log)
      .Case("log10", f32::log10)
      .Case("log1p", f32::log1p)
      .Case("log2", f32::log2)
      .Case("sin", f32::sin)
      .Case("sinh", f32::sinh)
      .Case("tan", f32::tan)
      .Case("tanh", f32::tanh)
      .Default(nullptr);
}

/// Computes the op `name` on f32 or f64 scalars or rows.
Expr expandFunction(StringRef name, ArrayRef<Expr> operands, bool reference) {
  Expr x = operands.front();
  bool useLibm = reference || x.elementType().isF64();
  if (name == "rsqrt")
    return (1 / sqrt(reference ? x.toF64() : x)).to(x.elementType());
  if (name == "fpowi")
    return floatPower(x, operands[1], reference);
  if (name == "atan2")
    return useLibm ? callLibm(name, operands) : f32::atan2(x, operands[1]);
  if (name == "powf") {
    if (std::optional<Expr> power = reference ? std::nullopt : constantPower(x, operands[1]))
      return *power;
    return useLibm ? callLibm("pow", operands) : f32::pow(x, operands[1]);
  }
  return useLibm ? callLibm(name, x) : unaryFunction(name)(x);
}

/// Computes the op `name` on any float up to f64, in any shape.
Expr expandInAnyType(StringRef name, ArrayRef<Expr> operands, bool reference) {
  return piecewise(operands, /*rank=*/1, [&](ArrayRef<Expr> rows) {
    auto widened = llvm::map_to_vector<2>(rows, [](Expr row) {
      return row.isFloat() && !row.elementType().isF64() ? row.toF32() : row;
    });
    Expr result = expandFunction(name, widened, reference);
    return result.to(rows.front().elementType());
  });
}

Expr isNormal(Expr x) {
  const llvm::fltSemantics &format = cast<FloatType>(x.elementType()).getFloatSemantics();
  return (abs(x) >= APFloat::getSmallestNormalized(format).convertToDouble()) & (abs(x) < INFINITY);
}

/// The op's results, or none if it is left to LLVM.
SmallVector<Expr, 2> expand(Operation *op, ArrayRef<Expr> operands, bool reference) {
  Expr x = operands.front();
  if (isa<math::IPowIOp>(op))
    return {piecewise(operands, /*rank=*/1,
                      [](ArrayRef<Expr> rows) { return integerPower(rows[0], rows[1]); })};
  // Upstream converts these three for one dimension only.
  if (isa<math::AbsIOp, math::CountLeadingZerosOp, math::CountTrailingZerosOp>(op) &&
      isa<VectorType>(x.type()))
    return {piecewise(x, /*rank=*/1, [&](ArrayRef<Expr> rows) {
      Expr row = rows.front();
      Operation *same = row.builder().create(op->getLoc(), op->getName().getIdentifier(),
                                             row.value(), row.type());
      return Expr(row.builder(), same->getResult(0));
    })};
  if (!x.isFloat() || x.elementType().getIntOrFloatBitWidth() > 64)
    return {};
  if (isa<math::IsNaNOp>(op))
    return {isNan(x)};
  if (isa<math::IsInfOp>(op))
    return {isInfinite(x)};
  if (isa<math::IsFiniteOp>(op))
    return {abs(x) < INFINITY};
  if (isa<math::IsNormalOp>(op))
    return {isNormal(x)};
  if (isa<math::ClampFOp>(op))
    return {x.apply<arith::MinimumFOp>(operands[2]).apply<arith::MaximumFOp>(operands[1])};
  if (isa<math::SincosOp>(op))
    return {expandInAnyType("sin", x, reference), expandInAnyType("cos", x, reference)};
  StringRef name = op->getName().stripDialect();
  if (unaryFunction(name) || isa<math::RsqrtOp, math::FPowIOp, math::Atan2Op, math::PowFOp>(op))
    return {expandInAnyType(name, operands, reference)};
  return {};
}

bool isScalarOrFixedVector(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? !vector.isScalable() : !isa<ShapedType>(type);
}

struct ExpandMathPass : PassWrapper<ExpandMathPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandMathPass)

  StringRef getArgument() const override { return "rt-expand-math"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<arith::ArithDialect, LLVM::LLVMDialect, scf::SCFDialect, vector::VectorDialect>();
  }

  void runOnOperation() override {
    Settings settings = Settings::of(getOperation());
    getOperation().walk([&](Operation *op) {
      if (op->hasTrait<OpTrait::SymbolTable>())
        return declareLibmFunctions(op);
      if (!isa_and_nonnull<math::MathDialect>(op->getDialect()) ||
          !isScalarOrFixedVector(op->getOperand(0).getType()))
        return;
      ExprBuilder builder(op, settings.cpu.hasFma);
      auto operands = llvm::map_to_vector<3>(op->getOperands(),
                                             [&](Value operand) { return Expr(builder, operand); });
      SmallVector<Expr, 2> results = expand(op, operands, settings.reference);
      if (results.empty())
        return;
      op->replaceAllUsesWith(llvm::map_to_vector(results, [](Expr x) { return x.value(); }));
      op->erase();
    });
  }
};

} // namespace

std::unique_ptr<Pass> createExpandMathPass() { return std::make_unique<ExpandMathPass>(); }

} // namespace rt::numerics
