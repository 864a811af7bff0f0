// Expands complex ops, but for those that convert to LLVM as they are (add, sub, mul and the
// parts).
//
//   %m = complex.abs %z : complex<f32>    ->   the root of the sum of squares, in f64
//   %r = complex.sqrt %z : complex<f32>   ->   llvm.call @rt.libm.csqrt(%re, %im), in f64
//
// Upstream's expansions overflow on large parts and lose digits near the branch cuts.
#include "compiler/math/libm.h"
#include "compiler/math/passes.h"
#include "compiler/math/powers.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace rt::numerics {
namespace {

struct Complex {
  Expr re, im;

  Complex(Expr re, Expr im) : re(re), im(im) {}
  Complex(std::pair<Expr, Expr> parts) : re(parts.first), im(parts.second) {}
  explicit Complex(Expr z) : re(z.apply<complex::ReOp>()), im(z.apply<complex::ImOp>()) {}

  Complex to(Type part) const { return {re.to(part), im.to(part)}; }
  Complex toF64() const { return {re.toF64(), im.toF64()}; }
  Complex constant(double real) const { return {re.constant(real), re.constant(0)}; }
  Complex scaledDown(Expr divisor) const { return {re / divisor, im / divisor}; }
  Complex call(StringRef libmName) const { return callComplexLibm(libmName, {re, im}); }
  Expr isZero() const { return equal(re, 0) & equal(im, 0); }
  Expr largerPart() const { return atLeast(abs(re), abs(im)); }

  Expr whole() const {
    return {re.builder(), complex::CreateOp::create(re.builder(), ComplexType::get(re.type()),
                                                    re.value(), im.value())};
  }
};

Complex choose(Expr condition, Complex a, Complex b) {
  return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
}

/// C's division: it scales its operands, and follows Annex G for zeros and infinities.
Complex divideAsC(Complex a, Complex b) {
  // libgcc's can still overflow where the dividend is near the largest f64.
  a = a.toF64();
  Expr scale = select(a.largerPart() > 0x1p1020, a.re.constant(0.25), 1);
  Complex quotient = callComplexLibm("__divdc3", {a.re * scale, a.im * scale, b.re, b.im});
  return quotient.scaledDown(scale);
}

// The squares of narrower parts are far inside the range of f64.
Complex divide(Complex a, Complex b) {
  if (a.re.type().isF64())
    return divideAsC(a, b);
  a = a.toF64();
  b = b.toF64();
  Complex quotient = Complex(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im)
                         .scaledDown(b.re * b.re + b.im * b.im);
  return Complex(ifAnyLane(
      isNan(quotient.re) | isNan(quotient.im), [&] { return divideAsC(a, b).whole(); },
      quotient.whole()));
}

Expr modulus(Complex z) {
  if (z.re.type().isF64())
    return callLibm("hypot", {z.re, z.im});
  auto [re, im] = z.toF64();
  return select(isInfinite(re) | isInfinite(im), INFINITY, sqrt(re * re + im * im));
}

Complex sign(Complex z) {
  Complex scaled = z.scaledDown(z.largerPart());
  return choose(z.isZero(), z, scaled.scaledDown(modulus(scaled)));
}

Complex expm1(Complex z) {
  Complex growth = z.call("cexp");
  Expr halfSine = (z.im * 0.5).apply<math::SinOp>();
  Expr nearZero = z.re.apply<math::ExpM1Op>() * z.im.apply<math::CosOp>() - 2 * halfSine * halfSine;
  return {select(abs(z.re) < 1, nearZero, growth.re - 1), growth.im};
}

Complex log1p(Complex z) {
  Complex logarithm = Complex(z.re + 1, z.im).call("clog");
  Expr nearZero = (z.re * (z.re + 2) + z.im * z.im).apply<math::Log1pOp>() * 0.5;
  return {select(z.largerPart() < 0.5, nearZero, logarithm.re), logarithm.im};
}

/// -i log((x + iy) / sqrt(x^2 + y^2)).
Complex atan2(Complex y, Complex x) {
  Expr scale = atLeast(y.largerPart(), x.largerPart());
  y = y.scaledDown(scale);
  x = x.scaledDown(scale);
  Complex squares(x.re * x.re - x.im * x.im + (y.re * y.re - y.im * y.im),
                  2 * (x.re * x.im + y.re * y.im));
  Complex logarithm = divideAsC({x.re - y.im, x.im + y.re}, squares.call("csqrt")).call("clog");
  return {logarithm.im, -logarithm.re};
}

Complex power(Complex base, Complex exponent) {
  return choose(exponent.isZero(), base.constant(1),
                callComplexLibm("cpow", {base.re, base.im, exponent.re, exponent.im}));
}

Complex power(Complex base, Expr exponent) {
  base = choose(exponent < 0, divideAsC(base.constant(1), base), base);
  return Complex(raiseToMagnitude(base.whole(), exponent, base.constant(1).whole(),
                                  [](Expr a, Expr b) { return a.apply<complex::MulOp>(b); }));
}

/// The real part takes the low bits, as it does in memory.
Expr bitcast(Expr source, Type target) {
  ExprBuilder &builder = source.builder();
  auto packed = [&](ComplexType type) {
    return builder.getIntegerType(2 * type.getElementType().getIntOrFloatBitWidth());
  };
  if (auto type = dyn_cast<ComplexType>(source.type())) {
    auto [re, im] = Complex(source);
    auto widen = [&](Expr part) { return part.bits().cast<arith::ExtUIOp>(packed(type)); };
    unsigned partBits = packed(type).getWidth() / 2;
    source = widen(re) | (widen(im) << partBits);
  }
  auto type = dyn_cast<ComplexType>(target);
  if (!type)
    return source.cast<arith::BitcastOp>(target);
  unsigned width = packed(type).getWidth() / 2;
  auto narrow = [&](Expr bits) {
    return bits.cast<arith::TruncIOp>(builder.getIntegerType(width))
        .cast<arith::BitcastOp>(type.getElementType());
  };
  return Complex(narrow(source.bits()), narrow(source.bits() >> width)).whole();
}

/// Ops from one complex number, or two, to a third of any precision.
Complex expandToComplex(Operation *op, Complex z, function_ref<Expr()> second) {
  return TypeSwitch<Operation *, Complex>(op)
      .Case([&](complex::NegOp) { return Complex(-z.re, -z.im); })
      .Case([&](complex::ConjOp) { return Complex(z.re, -z.im); })
      .Case([&](complex::DivOp) { return divide(z, Complex(second())); })
      .Case([&](complex::SignOp) { return sign(z.toF64()); })
      .Case([&](complex::Expm1Op) { return expm1(z.toF64()); })
      .Case([&](complex::Log1pOp) { return log1p(z.toF64()); })
      .Case([&](complex::RsqrtOp) { return divideAsC(z.constant(1), z.call("csqrt")); })
      .Case([&](complex::Atan2Op) { return atan2(z.toF64(), Complex(second()).toF64()); })
      .Case([&](complex::PowOp) { return power(z.toF64(), Complex(second())); })
      .Case([&](complex::PowiOp) { return power(z.toF64(), second()); })
      .Default([&](Operation *) { return z.call(("c" + op->getName().stripDialect()).str()); });
}

Expr expand(Operation *op, ExprBuilder &builder) {
  Expr first(builder, op->getOperand(0));
  auto second = [&] { return Expr(builder, op->getOperand(1)); };
  if (isa<complex::BitcastOp>(op))
    return bitcast(first, op->getResult(0).getType());
  Complex z(first);
  if (isa<complex::AbsOp>(op))
    return modulus(z).to(z.re.type());
  if (isa<complex::AngleOp>(op))
    return z.im.apply<math::Atan2Op>(z.re);
  if (isa<complex::EqualOp, complex::NotEqualOp>(op)) {
    Complex other(second());
    Expr same = equal(z.re, other.re) & equal(z.im, other.im);
    return isa<complex::EqualOp>(op) ? same : ~same;
  }
  return expandToComplex(op, z, second).to(z.re.type()).whole();
}

struct ExpandComplexPass : PassWrapper<ExpandComplexPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandComplexPass)

  StringRef getArgument() const override { return "rt-expand-complex"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect>();
  }

  void runOnOperation() override {
    bool hasFma = Settings::of(getOperation()).cpu.hasFma;
    getOperation().walk([&](Operation *op) {
      if (op->hasTrait<OpTrait::SymbolTable>())
        return declareLibmFunctions(op);
      if (!isa_and_nonnull<complex::ComplexDialect>(op->getDialect()) ||
          isa<complex::AddOp, complex::SubOp, complex::MulOp, complex::ConstantOp,
              complex::CreateOp, complex::ReOp, complex::ImOp>(op))
        return;
      ExprBuilder builder(op, hasFma);
      op->getResult(0).replaceAllUsesWith(expand(op, builder).value());
      op->erase();
    });
  }
};

} // namespace

std::unique_ptr<Pass> createExpandComplexPass() { return std::make_unique<ExpandComplexPass>(); }

} // namespace rt::numerics
