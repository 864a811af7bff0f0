// Computes the floats of 8 and 6 bits, which LLVM can only move about, in f32.
//
//   %s = arith.addf %a, %b : f8E4M3FN   ->   decode both with integer ops, add, round and encode
#include "compiler/math/expression.h"
#include "compiler/math/passes.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <cmath>

using namespace mlir;

namespace rt::numerics {
namespace {

/// Upstream has expansions of the casts of the other two.
bool isMinifloat(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() <= 8 && !isa<Float4E2M1FNType, Float8E8M0FNUType>(element);
}

/// Codes and sizes are doubles, as an Expr's constants are.
struct FloatFormat {
  explicit FloatFormat(Type element)
      : semantics(cast<FloatType>(element).getFloatSemantics()),
        width(static_cast<int>(element.getIntOrFloatBitWidth())),
        fractionBits(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        leastExponent(APFloat::semanticsMinExponent(semantics)) {}

  static double codeOf(const APFloat &number) {
    return static_cast<double>(number.bitcastToAPInt().getZExtValue());
  }
  double signBit() const { return std::ldexp(1, width - 1); }
  double largest() const { return codeOf(APFloat::getLargest(semantics)); }
  bool hasInfinity() const { return APFloat::semanticsHasInf(semantics); }
  bool hasNan() const { return APFloat::semanticsHasNaN(semantics); }
  double nan() const { return hasNan() ? codeOf(APFloat::getQNaN(semantics)) : 0; }
  /// Such a format has no -0.
  bool nanIsSignBit() const { return nan() == signBit(); }
  /// What a number that is too large becomes.
  double overflow() const {
    if (hasInfinity())
      return codeOf(APFloat::getInf(semantics));
    return hasNan() ? nan() : largest();
  }

  const llvm::fltSemantics &semantics;
  int width, fractionBits, leastExponent;
};

Expr decodeMinifloat(Expr x) {
  FloatFormat small(x.elementType()), wide(x.builder().getF32Type());
  Expr code = x.bits().cast<arith::ExtUIOp>(x.builder().getI32Type());
  Expr magnitude = code & (small.signBit() - 1);
  double rebias = std::ldexp(small.leastExponent - wide.leastExponent, wide.fractionBits);
  Expr normal = ((magnitude << (wide.fractionBits - small.fractionBits)) + rebias).bitsAsFloat();
  Expr subnormal = magnitude.toF32() * std::ldexp(1, small.leastExponent - small.fractionBits);
  Expr value = select(magnitude < std::ldexp(1, small.fractionBits), subnormal, normal);
  value = select(small.nanIsSignBit() ? equal(code, small.nan()) : magnitude > small.largest(), NAN,
                 value);
  if (small.hasInfinity())
    value = select(equal(magnitude, small.overflow()), INFINITY, value);
  return select(code >= small.signBit(), -value, value);
}

/// To the nearest, and at a tie to the even code. An f64 is rounded once, not through f32.
Expr encodeMinifloat(Expr x, Type element) {
  if (!x.elementType().isF64())
    x = x.elementType().getIntOrFloatBitWidth() > 64 ? x.toF64() : x.toF32();
  FloatFormat small(element), wide(x.elementType());
  int dropped = wide.fractionBits - small.fractionBits;
  Expr size = abs(x), bits = size.bits();
  Expr rounded = (bits + (std::ldexp(1, dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped;
  Expr normal = rounded - std::ldexp(small.leastExponent - wide.leastExponent, small.fractionBits);
  // The last bit of a sum with this is worth the least subnormal, so the addition rounds.
  Expr anchor = x.constant(std::ldexp(1, small.leastExponent + dropped));
  Expr subnormal = (size + anchor).bits() - anchor.bits();
  Expr code = select(size < std::ldexp(1, small.leastExponent), subnormal, normal);
  code = select(code > small.largest(), small.overflow(), code);
  code = select(isNan(x), small.nan(), code);
  Expr isNegative = small.nanIsSignBit() ? hasSignBit(x) & unequal(code, 0) : hasSignBit(x);
  return select(isNegative, code | small.signBit(), code)
      .cast<arith::TruncIOp>(x.builder().getIntegerType(small.width))
      .cast<arith::BitcastOp>(element);
}

bool computesWithMinifloats(Operation *op) {
  if (!isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op))
    return false;
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op);
      narrowing && narrowing.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
                       arith::RoundingMode::to_nearest_even)
    return false;
  return llvm::any_of(op->getOperandTypes(), isMinifloat) ||
         llvm::any_of(op->getResultTypes(), isMinifloat);
}

void computeWithoutMinifloats(Operation *op) {
  ExprBuilder builder(op, /*hasFma=*/false);
  for (OpOperand &operand : op->getOpOperands())
    if (isMinifloat(operand.get().getType()))
      operand.set(decodeMinifloat({builder, operand.get()}).value());

  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    Expr source(builder, op->getOperand(0));
    result.replaceAllUsesWith(
        (isMinifloat(element) ? encodeMinifloat(source, element) : source.to(element)).value());
    op->erase();
  } else if (isMinifloat(element)) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    auto vector = dyn_cast<VectorType>(result.getType());
    result.setType(vector ? Type(vector.clone(builder.getF32Type())) : builder.getF32Type());
    builder.setInsertionPointAfter(op);
    Value encoded = encodeMinifloat({builder, result}, element).value();
    for (OpOperand *use : uses)
      use->set(encoded);
  }
}

struct ExpandMinifloatsPass : PassWrapper<ExpandMinifloatsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandMinifloatsPass)

  StringRef getArgument() const override { return "rt-expand-minifloats"; }

  void runOnOperation() override {
    SmallVector<Operation *> scalings;
    getOperation().walk([&](Operation *op) {
      if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
        scalings.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    arith::populateExpandScalingExtTruncPatterns(patterns);
    auto config = GreedyRewriteConfig()
                      .setStrictness(GreedyRewriteStrictness::ExistingOps)
                      .enableFolding(false);
    if (failed(applyOpPatternsGreedily(scalings, std::move(patterns), config)))
      return signalPassFailure();

    getOperation().walk([](Operation *op) {
      if (computesWithMinifloats(op))
        computeWithoutMinifloats(op);
    });
  }
};

} // namespace

std::unique_ptr<Pass> createExpandMinifloatsPass() {
  return std::make_unique<ExpandMinifloatsPass>();
}

} // namespace rt::numerics
