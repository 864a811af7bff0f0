#include "compiler/checks/prover.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ShapedOpInterfaces.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace rt::checks {
namespace {

constexpr int kStepsPerProof = 64;
constexpr size_t kMostTerms = 12;

} // namespace

Prover::MaybeSum Prover::addScaled(const MaybeSum &a, int64_t factor, const MaybeSum &b) {
  if (!a || !b)
    return std::nullopt;
  Sum sum = *a;
  auto accumulate = [&](int64_t &total, int64_t addend) {
    std::optional<int64_t> result = llvm::checkedMulAdd(factor, addend, total);
    total = result.value_or(0);
    return result.has_value();
  };
  if (!accumulate(sum.constant, b->constant))
    return std::nullopt;
  for (auto [id, coefficient] : b->terms) {
    auto *term = llvm::lower_bound(sum.terms, std::pair(id, INT64_MIN));
    if (term == sum.terms.end() || term->first != id)
      term = sum.terms.insert(term, {id, 0});
    if (!accumulate(term->second, coefficient))
      return std::nullopt;
    if (term->second == 0)
      sum.terms.erase(term);
  }
  return sum.terms.size() <= kMostTerms ? MaybeSum(sum) : std::nullopt;
}

Prover::Sum Prover::unknown(Unknown facts) {
  unknowns.push_back(std::move(facts));
  return {0, {{unknowns.size() - 1, 1}}};
}

Prover::Sum Prover::between(const MaybeSum &low, const MaybeSum &high) {
  Unknown facts;
  if (low)
    facts.lowerBounds.push_back(*low);
  if (high)
    facts.upperBounds.push_back(*high);
  return unknown(std::move(facts));
}

Prover::Sum Prover::counter(OpFoldResult begin, OpFoldResult end, OpFoldResult step) {
  Sum first = sumOf(begin);
  MaybeSum last = addScaled(sumOf(end), -1, constant(1));
  MaybeSum span = addScaled(last, -1, first);
  int64_t stride = getConstantIntValue(step).value_or(1);
  if (span && span->terms.empty() && span->constant > 0 && stride > 1)
    last = addScaled(last, -1, constant(span->constant % stride));
  return between(first, last);
}

Prover::MaybeSum Prover::extremum(bool isMinimum, ArrayRef<MaybeSum> candidates) {
  Unknown facts;
  for (const MaybeSum &candidate : candidates) {
    if (!candidate)
      return std::nullopt;
    facts.cases.push_back(*candidate);
    (isMinimum ? facts.upperBounds : facts.lowerBounds).push_back(*candidate);
  }
  return unknown(std::move(facts));
}

Prover::MaybeSum Prover::product(const MaybeSum &a, const MaybeSum &b) {
  if (a && a->terms.empty())
    return addScaled(constant(0), a->constant, b);
  if (b && b->terms.empty())
    return addScaled(constant(0), b->constant, a);
  return std::nullopt;
}

Prover::MaybeSum Prover::quotient(const MaybeSum &dividend, int64_t divisor) {
  if (!dividend)
    return std::nullopt;
  Unknown facts;
  facts.divisor = divisor;
  facts.dividend = *dividend;
  int steps = kStepsPerProof;
  if (std::optional<int64_t> low = lowerBound(dividend, steps))
    facts.lowerBounds.push_back(constant(llvm::divideFloorSigned(*low, divisor)));
  std::optional<int64_t> negatedHigh = lowerBound(addScaled(constant(0), -1, dividend), steps);
  if (negatedHigh && *negatedHigh != INT64_MIN)
    facts.upperBounds.push_back(constant(llvm::divideFloorSigned(-*negatedHigh, divisor)));
  return unknown(std::move(facts));
}

/// The kinds of division agree where both operands are positive.
Prover::MaybeSum Prover::division(Operation *op, bool isRemainder, bool roundsUp) {
  Sum dividend = sumOf(op->getOperand(0)), divisor = sumOf(op->getOperand(1));
  if (!divisor.terms.empty() || divisor.constant <= 0)
    return std::nullopt;
  Sum largestRemainder = constant(divisor.constant - 1);
  if (!isa<arith::RemUIOp, index::RemUOp>(op) && !isNonNegative(dividend))
    return std::nullopt;
  if (isRemainder)
    return between(constant(0), largestRemainder);
  return quotient(addScaled(dividend, roundsUp ? 1 : 0, largestRemainder), divisor.constant);
}

Prover::MaybeSum Prover::sumOf(AffineExpr expr, AffineMap map, ValueRange operands) {
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return constant(number.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return sumOf(operands[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return sumOf(operands[map.getNumDims() + symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expr);
  MaybeSum left = sumOf(binary.getLHS(), map, operands);
  MaybeSum right = sumOf(binary.getRHS(), map, operands);
  if (expr.getKind() == AffineExprKind::Add)
    return addScaled(left, 1, right);
  if (expr.getKind() == AffineExprKind::Mul)
    return product(left, right);
  if (!right || !right->terms.empty() || right->constant <= 0)
    return std::nullopt;
  Sum largestRemainder = constant(right->constant - 1);
  if (expr.getKind() == AffineExprKind::Mod)
    return between(constant(0), largestRemainder);
  bool roundsUp = expr.getKind() == AffineExprKind::CeilDiv;
  return quotient(addScaled(left, roundsUp ? 1 : 0, largestRemainder), right->constant);
}

Prover::MaybeSum Prover::describe(OpResult result) {
  Operation *op = result.getOwner();
  auto operand = [&](unsigned position) -> MaybeSum { return sumOf(op->getOperand(position)); };
  auto resultsOf = [&](AffineMap map) {
    return llvm::map_to_vector<2>(
        map.getResults(), [&](AffineExpr expr) { return sumOf(expr, map, op->getOperands()); });
  };
  if (isa<arith::AddIOp, index::AddOp>(op))
    return addScaled(operand(0), 1, operand(1));
  if (isa<arith::SubIOp, index::SubOp>(op))
    return addScaled(operand(0), -1, operand(1));
  if (isa<arith::MulIOp, index::MulOp>(op))
    return product(operand(0), operand(1));
  if (isa<arith::MinSIOp, index::MinSOp, arith::MaxSIOp, index::MaxSOp>(op))
    return extremum(isa<arith::MinSIOp, index::MinSOp>(op), {operand(0), operand(1)});
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, index::DivSOp, index::DivUOp,
          index::FloorDivSOp>(op))
    return division(op, /*isRemainder=*/false, /*roundsUp=*/false);
  if (isa<arith::CeilDivSIOp, arith::CeilDivUIOp, index::CeilDivSOp, index::CeilDivUOp>(op))
    return division(op, /*isRemainder=*/false, /*roundsUp=*/true);
  if (isa<arith::RemSIOp, arith::RemUIOp, index::RemSOp, index::RemUOp>(op))
    return division(op, /*isRemainder=*/true, /*roundsUp=*/false);
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return resultsOf(apply.getMap()).front();
  if (auto minimum = dyn_cast<affine::AffineMinOp>(op))
    return extremum(/*isMinimum=*/true, resultsOf(minimum.getMap()));
  if (auto maximum = dyn_cast<affine::AffineMaxOp>(op))
    return extremum(/*isMinimum=*/false, resultsOf(maximum.getMap()));
  if (auto dim = dyn_cast<ShapedDimOpInterface>(op)) {
    auto type = cast<ShapedType>(dim.getShapedValue().getType());
    int64_t position = getConstantIntValue(dim.getDimension()).value_or(-1);
    if (type.hasRank() && position >= 0 && position < type.getRank())
      if (Value size = sizeOf(dim.getShapedValue(), position); size != result)
        return sumOf(size);
    return between(constant(0), std::nullopt);
  }
  if (auto position = dyn_cast<linalg::IndexOp>(op)) {
    Value shaped;
    unsigned dim = 0;
    auto loops = op->getParentOfType<linalg::LinalgOp>();
    if (succeeded(loops.mapIterationSpaceDimToOperandDim(position.getDim(), shaped, dim)))
      return between(constant(0), addScaled(sumOf(sizeOf(shaped, dim)), -1, constant(1)));
  }
  return std::nullopt;
}

Prover::MaybeSum Prover::describe(BlockArgument argument) {
  auto loop = dyn_cast<LoopLikeOpInterface>(argument.getOwner()->getParentOp());
  if (!isa_and_nonnull<scf::ForOp, scf::ForallOp, scf::ParallelOp>(loop.getOperation()))
    return std::nullopt;
  if (auto sequential = dyn_cast<scf::ForOp>(*loop); sequential && sequential.getUnsignedCmp())
    return std::nullopt;
  size_t position = argument.getArgNumber();
  if (position >= loop.getLoopInductionVars()->size())
    return std::nullopt;
  return counter((*loop.getLoopLowerBounds())[position], (*loop.getLoopUpperBounds())[position],
                 (*loop.getLoopSteps())[position]);
}

Prover::Sum Prover::sumOf(OpFoldResult index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return constant(*number);
  auto value = cast<Value>(index);
  if (auto known = sums.find(value); known != sums.end())
    return known->second;
  // Unreachable code may define a value by itself.
  Sum opaque = sums[value] = unknown({});
  auto result = dyn_cast<OpResult>(value);
  MaybeSum sum = result ? describe(result) : describe(cast<BlockArgument>(value));
  return sums[value] = sum.value_or(opaque);
}

std::optional<int64_t> Prover::lowerBound(const MaybeSum &sum, int &steps) {
  if (!sum)
    return std::nullopt;
  if (sum->terms.empty())
    return sum->constant;
  if (--steps < 0)
    return std::nullopt;
  Sum rest = *sum;
  auto [id, coefficient] = rest.terms.pop_back_val();
  const Unknown &facts = unknowns[id];

  // A missing bound compares below any number.
  std::optional<int64_t> best;
  for (const Sum &bound : coefficient > 0 ? facts.lowerBounds : facts.upperBounds)
    best = std::max(best, lowerBound(addScaled(rest, coefficient, bound), steps));
  if (facts.divisor != 0 && coefficient % facts.divisor == 0) {
    Sum remainder = constant(coefficient > 0 ? facts.divisor - 1 : 0);
    MaybeSum multiple = addScaled(facts.dividend, -1, remainder);
    best =
        std::max(best, lowerBound(addScaled(rest, coefficient / facts.divisor, multiple), steps));
  }
  if (!facts.cases.empty() && (coefficient > 0 ? facts.lowerBounds : facts.upperBounds).empty()) {
    best = INT64_MAX;
    for (const Sum &value : facts.cases)
      best = std::min(best, lowerBound(addScaled(rest, coefficient, value), steps));
  }
  return best;
}

bool Prover::isNonNegative(const MaybeSum &sum) {
  int steps = kStepsPerProof;
  return lowerBound(sum, steps) >= 0;
}

bool Prover::provesGap(Value a, Value b, int64_t gap) {
  Sum minuend = sumOf(a);
  return isNonNegative(addScaled(addScaled(minuend, -1, sumOf(b)), -1, constant(gap)));
}

} // namespace rt::checks
