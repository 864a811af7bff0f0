#include "compiler/codegen/combiner.h"

#include "compiler/codegen/memory_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace rt::codegen {
namespace {

TypedAttr floatIdentity(Operation *op, FloatType type, bool strict) {
  if (type.getWidth() < 32 && !strict)
    type = Float32Type::get(type.getContext());
  const llvm::fltSemantics &format = type.getFloatSemantics();
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return FloatAttr::get(type, APFloat::getInf(format, isa<arith::MaximumFOp>(op)));
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
    return FloatAttr::get(type, APFloat::getNaN(format));
  if (strict)
    return {};
  if (isa<arith::AddFOp, arith::SubFOp>(op))
    return FloatAttr::get(type, -0.0);
  return isa<arith::MulFOp>(op) ? FloatAttr::get(type, 1.0) : TypedAttr();
}

TypedAttr integerIdentity(Operation *op, Type type) {
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  if (isa<arith::AddIOp, arith::SubIOp, arith::OrIOp, arith::XOrIOp, arith::MaxUIOp>(op))
    return IntegerAttr::get(type, APInt::getZero(bits));
  if (isa<arith::AndIOp, arith::MinUIOp>(op))
    return IntegerAttr::get(type, APInt::getAllOnes(bits));
  if (isa<arith::MaxSIOp>(op))
    return IntegerAttr::get(type, APInt::getSignedMinValue(bits));
  if (isa<arith::MinSIOp>(op))
    return IntegerAttr::get(type, APInt::getSignedMaxValue(bits));
  return isa<arith::MulIOp>(op) ? IntegerAttr::get(type, APInt(bits, 1)) : TypedAttr();
}

/// Without the original's flags: in another order, a sum may overflow on its way.
Value applyLike(Emitter &emit, Operation *op, Value a, Value b) {
  OperationState state(op->getLoc(), op->getName(), {a, b}, a.getType());
  return emit.OpBuilder::create(state)->getResult(0);
}

// A CPU takes six slow steps for a maximum that heeds NaN and the sign of zero. So such a reduction
// runs on keys: integers in the order of the floats, turned so that every NaN wins.

Value flipNegatives(Emitter &emit, Value bits) {
  auto constant = [&](int32_t value) {
    return emit.constant(emit.getI32IntegerAttr(value), widthOf(bits));
  };
  Value negative = arith::ShRSIOp::create(emit, bits, constant(31));
  return arith::XOrIOp::create(emit, bits,
                               arith::AndIOp::create(emit, negative, constant(INT32_MAX)));
}

/// Moves the NaNs at the losing end of the order past the winning end.
Value turnOf(Emitter &emit, Operation *op, int64_t width) {
  constexpr int32_t kNaNsOfOneSign = 0x7fffff;
  return emit.constant(
      emit.getI32IntegerAttr(isa<arith::MaximumFOp>(op) ? -kNaNsOfOneSign : kNaNsOfOneSign), width);
}

} // namespace

std::optional<Combiner> Combiner::match(Value running, Value next, const Emitter &emit) {
  Operation *op = next.getDefiningOp();
  if (!op || op->getNumOperands() != 2 || !running.hasOneUse() || !next.hasOneUse() ||
      *running.user_begin() != op || !next.getType().isIntOrIndexOrFloat())
    return std::nullopt;
  bool runningFirst = op->getOperand(0) == running;
  if (isa<arith::SubFOp, arith::SubIOp>(op) && !runningFirst)
    return std::nullopt;
  auto floatType = dyn_cast<FloatType>(next.getType());
  TypedAttr identity = floatType ? floatIdentity(op, floatType, emit.settings.strictFp)
                                 : integerIdentity(op, next.getType());
  if (!identity)
    return std::nullopt;
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) && identity.getType().isF32() &&
      emit.addressing == Addressing::RawPointers)
    identity = Builder(op).getI32IntegerAttr(isa<arith::MaximumFOp>(op) ? INT32_MIN : INT32_MAX);
  return Combiner(op, op->getOperand(runningFirst ? 1 : 0), identity);
}

bool Combiner::usesKeys() const {
  return isa<FloatType>(term_.getType()) && accumulatorType().isInteger();
}

Value Combiner::identity(Emitter &emit, int64_t width) const {
  return emit.constant(identity_, width);
}

Value Combiner::accumulate(Emitter &emit, Value accumulator,
                           function_ref<Value(Value)> valueOf) const {
  if (usesKeys())
    return merge(emit, accumulator, toAccumulator(emit, valueOf(term_)));
  auto product = term_.getDefiningOp<arith::MulFOp>();
  if (!product || product->getBlock() != op_->getBlock() || !isa<arith::AddFOp, arith::SubFOp>(op_))
    return applyLike(emit, op_, accumulator, toAccumulator(emit, valueOf(term_)));
  Value a = toAccumulator(emit, valueOf(product.getLhs()));
  Value b = toAccumulator(emit, valueOf(product.getRhs()));
  if (!emit.hasFma())
    return applyLike(emit, op_, accumulator, arith::MulFOp::create(emit, a, b));
  if (isa<arith::SubFOp>(op_))
    a = arith::NegFOp::create(emit, a);
  return math::FmaOp::create(emit, a, b, accumulator);
}

Value Combiner::merge(Emitter &emit, Value a, Value b) const {
  if (usesKeys())
    return isa<arith::MaximumFOp>(op_) ? Value(arith::MaxSIOp::create(emit, a, b))
                                       : arith::MinSIOp::create(emit, a, b);
  if (isa<arith::SubFOp>(op_))
    return arith::AddFOp::create(emit, a, b);
  if (isa<arith::SubIOp>(op_))
    return arith::AddIOp::create(emit, a, b);
  return applyLike(emit, op_, a, b);
}

Value Combiner::mergeLanes(Emitter &emit, Value accumulator) const {
  for (int64_t half = widthOf(accumulator) / 2; half > 0; half /= 2) {
    Value low = extractLanes(emit, accumulator, 0, half);
    accumulator = merge(emit, low, extractLanes(emit, accumulator, half, half));
  }
  return accumulator;
}

Value Combiner::toAccumulator(Emitter &emit, Value result) const {
  int64_t width = widthOf(result);
  Type type = withWidth(usesKeys() ? emit.getF32Type() : accumulatorType(), width);
  Value wide = type == result.getType() ? result : arith::ExtFOp::create(emit, type, result);
  if (!usesKeys())
    return wide;
  Value bits = arith::BitcastOp::create(emit, withWidth(accumulatorType(), width), wide);
  return arith::AddIOp::create(emit, flipNegatives(emit, bits), turnOf(emit, op_, width));
}

Value Combiner::toResult(Emitter &emit, Value accumulator) const {
  int64_t width = widthOf(accumulator);
  if (usesKeys()) {
    Value key = arith::SubIOp::create(emit, accumulator, turnOf(emit, op_, width));
    accumulator = arith::BitcastOp::create(emit, withWidth(emit.getF32Type(), width),
                                           flipNegatives(emit, key));
  }
  Type type = withWidth(term_.getType(), width);
  return type == accumulator.getType() ? accumulator
                                       : arith::TruncFOp::create(emit, type, accumulator);
}

} // namespace rt::codegen
