// Checks of integer divisions and of loop steps.
//
//   %q = arith.divsi %a, %b   ->   rt.check %b != 0; rt.check %a != MIN or %b != -1
//                                  %q = arith.divsi %a, (%b if it is safe, otherwise 1)
//
// The safe divisor covers lanes that are masked off, and passes that hoist a remainder over its
// check.
#include "compiler/checks/live_lanes.h"
#include "compiler/checks/op_checks.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace rt::checks {
namespace {

using IntPredicate = arith::CmpIPredicate;

unsigned widthOf(Value integer) {
  Type element = getElementTypeOrSelf(integer);
  return element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
}

Value constantLike(CheckBuilder &checks, Value like, const APInt &number) {
  TypedAttr attribute = checks.getIntegerAttr(getElementTypeOrSelf(like), number);
  if (auto vector = dyn_cast<VectorType>(like.getType()))
    attribute = DenseElementsAttr::get(vector, number);
  return arith::ConstantOp::create(checks, attribute);
}

Value compare(CheckBuilder &checks, IntPredicate predicate, Value value, const APInt &number) {
  return checks.createOrFold<arith::CmpIOp>(predicate, value, constantLike(checks, value, number));
}

/// Builds the checks of one elementwise op on integers, scalar or vector.
class LaneChecker {
public:
  LaneChecker(CheckBuilder &checks, Operation *op) : checks(checks), op(op) {}

  /// Fails if `fault` holds in a lane that is live. Only scalars can show their operands.
  void forbid(Value fault, StringRef problem, StringRef symbol, bool isSigned) {
    if (matchPattern(fault, m_Zero()))
      return;
    if (auto type = dyn_cast<VectorType>(fault.getType()))
      return checks.requireOfOp(negation(inAnyLiveLane(fault, type)),
                                problem + " in a vector lane");
    if (widthOf(op->getOperand(0)) > 64)
      return checks.requireOfOp(negation(fault), problem);
    checks.requireOfOp(negation(fault), problem + ": %d " + symbol + " %d",
                       {shown(op->getOperand(0), isSigned), shown(op->getOperand(1), isSigned)});
  }

private:
  Condition negation(Value fault) {
    return {&checks, checks.createOrFold<arith::XOrIOp>(fault, checks.boolean(true).value)};
  }

  Index shown(Value integer, bool isSigned) {
    if (isSigned || integer.getType().isIndex())
      return checks.index(integer);
    return {&checks, arith::IndexCastUIOp::create(checks, checks.getIndexType(), integer)};
  }

  Value inAnyLiveLane(Value fault, VectorType type) {
    if (!live)
      live = liveLanes(checks, op);
    if (*live)
      fault = arith::AndIOp::create(checks, fault, *live);
    if (type.getRank() != 1)
      fault = vector::ShapeCastOp::create(
          checks, VectorType::get(type.getNumElements(), checks.getI1Type()), fault);
    return vector::ReductionOp::create(checks, vector::CombiningKind::OR, fault);
  }

  CheckBuilder &checks;
  Operation *op;
  std::optional<Value> live;
};

bool isPositive(CheckBuilder &checks, Value divisor) {
  if (divisor.getType().isIndex())
    return (checks.index(divisor) > 0).isTrue();
  return matchPattern(compare(checks, IntPredicate::sgt, divisor, APInt::getZero(widthOf(divisor))),
                      m_One());
}

void checkQuotient(CheckBuilder &checks, Operation *op, bool isSigned, bool isRemainder) {
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  if (isPositive(checks, divisor))
    return;
  unsigned width = widthOf(divisor);
  LaneChecker lanes(checks, op);
  Value unsafe = compare(checks, IntPredicate::eq, divisor, APInt::getZero(width));
  lanes.forbid(unsafe, "division by zero", isRemainder ? "%%" : "/", isSigned);
  if (isSigned) {
    Value overflows = checks.createOrFold<arith::AndIOp>(
        compare(checks, IntPredicate::eq, dividend, APInt::getSignedMinValue(width)),
        compare(checks, IntPredicate::eq, divisor, APInt::getAllOnes(width)));
    // That remainder is zero, as it is with a divisor of one; only the CPU's instruction fails.
    if (!isRemainder)
      lanes.forbid(overflows, "integer overflow", "/", isSigned);
    unsafe = checks.createOrFold<arith::OrIOp>(unsafe, overflows);
  }
  Value one = constantLike(checks, divisor, APInt(width, 1));
  op->setOperand(1, checks.createOrFold<arith::SelectOp>(unsafe, one, divisor));
}

void checkPower(CheckBuilder &checks, math::IPowIOp op) {
  APInt zero = APInt::getZero(widthOf(op.getLhs()));
  Value divides =
      checks.createOrFold<arith::AndIOp>(compare(checks, IntPredicate::eq, op.getLhs(), zero),
                                         compare(checks, IntPredicate::slt, op.getRhs(), zero));
  LaneChecker(checks, op).forbid(divides, "division by zero", "to the power", /*isSigned=*/true);
}

/// A counter that wraps around past the end would never stop. With a small constant step, one of 64
/// bits takes centuries to get there.
void checkCounter(CheckBuilder &checks, scf::ForOp loop) {
  constexpr int64_t kSmallStep = int64_t{1} << 20;
  unsigned width = widthOf(loop.getStep());
  int64_t known = getConstantIntValue(loop.getStep()).value_or(INT64_MAX);
  if (known == 1 || width > 64 || (width == 64 && known <= kSmallStep))
    return;
  Index begin = checks.index(loop.getLowerBound()), end = checks.index(loop.getUpperBound());
  Index step = max(checks.index(loop.getStep()), 1);
  Index last = begin + floorDiv(end - 1 - begin, step) * step;
  checks.requireOfOp((end <= begin) | (last <= checks.index(llvm::maxIntN(width)) - step),
                     "integer overflow: the counter goes from %d by the step %d", {last, step});
}

/// A step of zero passes in an empty loop: tiling an empty tensor for some threads computes it.
void checkStep(CheckBuilder &checks, OpFoldResult begin, OpFoldResult end, OpOperand &operand) {
  Index step = checks.index(operand.get());
  Condition positive = step > 0;
  if (positive.isTrue())
    return;
  checks.requireOfOp(positive | (equal(step, 0) & (checks.index(end) <= checks.index(begin))),
                     "the step %d is not positive", step);
  // Trip counts are computed by dividing by the step.
  Value one = constantLike(checks, operand.get(), APInt(widthOf(operand.get()), 1));
  operand.set(checks.createOrFold<arith::SelectOp>(positive.value, operand.get(), one));
}

void checkSteps(CheckBuilder &checks, LoopLikeOpInterface loop, OperandRange dynamicSteps) {
  if (dynamicSteps.empty())
    return;
  unsigned next = dynamicSteps.getBeginOperandIndex();
  auto forall = dyn_cast<scf::ForallOp>(*loop);
  SmallVector<OpFoldResult> begins = *loop.getLoopLowerBounds(), ends = *loop.getLoopUpperBounds();
  for (size_t dim : llvm::seq(begins.size()))
    if (!forall || ShapedType::isDynamic(forall.getStaticStep()[dim]))
      checkStep(checks, begins[dim], ends[dim], loop->getOpOperand(next++));
}

void checkBasis(CheckBuilder &checks, affine::AffineDelinearizeIndexOp op) {
  for (Index size : checks.indices(op.getEffectiveBasis()))
    checks.requireOfOp(size > 0, "division by zero or less: the basis has the size %d", size);
}

} // namespace

void checkDivision(CheckBuilder &checks, Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getUnsignedCmp()) {
    checkCounter(checks, loop);
    return checkStep(checks, loop.getLowerBound(), loop.getUpperBound(), loop.getStepMutable());
  }
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return checks.requireOfOp({&checks, compare(checks, IntPredicate::ne, loop.getStep(),
                                                APInt::getZero(widthOf(loop.getStep())))},
                              "the step 0 is not positive");
  if (auto loop = dyn_cast<scf::ParallelOp>(op))
    return checkSteps(checks, loop, loop.getStep());
  if (auto loop = dyn_cast<scf::ForallOp>(op))
    return checkSteps(checks, loop, loop.getDynamicStep());
  if (auto split = dyn_cast<affine::AffineDelinearizeIndexOp>(op))
    return checkBasis(checks, split);

  if (op->getNumResults() != 1 || isa<TensorType>(op->getResult(0).getType()))
    return;
  if (isa<arith::DivSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp, index::DivSOp, index::CeilDivSOp,
          index::FloorDivSOp>(op))
    checkQuotient(checks, op, /*isSigned=*/true, /*isRemainder=*/false);
  else if (isa<arith::DivUIOp, arith::CeilDivUIOp, index::DivUOp, index::CeilDivUOp>(op))
    checkQuotient(checks, op, /*isSigned=*/false, /*isRemainder=*/false);
  else if (isa<arith::RemSIOp, arith::RemUIOp, index::RemSOp, index::RemUOp>(op))
    checkQuotient(checks, op, isa<arith::RemSIOp, index::RemSOp>(op), /*isRemainder=*/true);
  else if (auto power = dyn_cast<math::IPowIOp>(op))
    checkPower(checks, power);
}

} // namespace rt::checks
