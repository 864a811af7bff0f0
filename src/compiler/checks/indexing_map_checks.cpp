// After these checks a linalg op stays inside its operands, so kernels need no checks of their own.
//
//   (d0, d1) -> (d0 + d1), (d1), (d0)   needs   size(in) >= size(out) + size(filter) - 1
//
// Every dimension that a loop indexes alone has that loop's size. For any other index, its least
// and greatest values are in bounds, unless some loop is empty.
#include "compiler/checks/op_checks.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// Both ends belong to it.
struct Interval {
  Index low, high;
};

int64_t constantRight(AffineBinaryOpExpr expr) {
  auto number = dyn_cast<AffineConstantExpr>(expr.getRHS());
  return number ? number.getValue() : 0;
}

/// Holds every value that `expr` takes while each loop stays in its interval.
Interval intervalOf(CheckBuilder &checks, AffineExpr expr, ArrayRef<Interval> loops) {
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return {checks.index(number.getValue()), checks.index(number.getValue())};
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return loops[dim.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto [low, high] = intervalOf(checks, binary.getLHS(), loops);
  int64_t right = constantRight(binary);
  switch (expr.getKind()) {
  case AffineExprKind::Add: {
    Interval other = intervalOf(checks, binary.getRHS(), loops);
    return {low + other.low, high + other.high};
  }
  case AffineExprKind::Mul:
    return right < 0 ? Interval{high * right, low * right} : Interval{low * right, high * right};
  case AffineExprKind::FloorDiv:
    return {floorDiv(low, right), floorDiv(high, right)};
  case AffineExprKind::CeilDiv:
    return {floorDiv(low - 1, right) + 1, floorDiv(high - 1, right) + 1};
  default: {
    Index start = floorDiv(low, right) * right;
    Condition onePeriod = high - start < right;
    return {select(onePeriod, low - start, 0), select(onePeriod, high - start, right - 1)};
  }
  }
}

/// What an index expression is made of.
struct Anatomy {
  SmallVector<unsigned> loops;
  /// Divisors are positive constants, and so on.
  bool isValid = true;
  /// Both ends of its interval are reached.
  bool isExact = true;
  /// With no loop longer than n, no part of it exceeds n * weight.
  uint64_t weight = 0;

  explicit Anatomy(AffineExpr expr) { weight = visit(expr, /*underModulo=*/false); }

private:
  uint64_t visit(AffineExpr expr, bool underModulo) {
    if (auto number = dyn_cast<AffineConstantExpr>(expr))
      return llvm::AbsoluteValue(number.getValue());
    if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
      if (llvm::is_contained(loops, dim.getPosition()))
        isExact = false;
      else
        loops.push_back(dim.getPosition());
      return 1;
    }
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!binary) {
      isValid = false;
      return 0;
    }
    uint64_t left = visit(binary.getLHS(), underModulo || expr.getKind() == AffineExprKind::Mod);
    if (expr.getKind() == AffineExprKind::Add)
      return llvm::SaturatingAdd(left, visit(binary.getRHS(), underModulo));
    int64_t right = constantRight(binary);
    if (expr.getKind() != AffineExprKind::Mul) {
      isValid &= right > 0;
      return left;
    }
    isValid &= isa<AffineConstantExpr>(binary.getRHS());
    // Steps of more than one may skip the least and the greatest remainder.
    isExact &= !underModulo || right == -1;
    return llvm::SaturatingMultiply(left, llvm::AbsoluteValue(right));
  }
};

class IndexingMapChecker {
public:
  IndexingMapChecker(CheckBuilder &checks, linalg::LinalgOp op) : checks(checks) {
    for (OpOperand &operand : op->getOpOperands())
      if (isa<ShapedType>(operand.get().getType()))
        for (auto [dim, expr] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
          uses.push_back({expr, checks.sizeOf(operand.get(), static_cast<int64_t>(dim)),
                          operand.getOperandNumber(), dim});
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      if (const Use *use = firstUse(getAffineDimExpr(loop, op.getContext())))
        loopSizes.push_back(use->size);
    isComplete = loopSizes.size() == op.getNumLoops();
  }

  void run() {
    // The verifier has rejected an op with a loop that indexes no dimension alone.
    if (!isComplete)
      return;
    for (const Use &use : uses)
      if (isa<AffineDimExpr>(use.expr))
        checkSameSize(use, *firstUse(use.expr));
    for (const Use &use : uses)
      if (!isa<AffineDimExpr>(use.expr))
        checkReach(use);
  }

private:
  /// One dimension of one operand.
  struct Use {
    AffineExpr expr;
    Index size;
    unsigned operand;
    size_t dim;

    std::string name() const {
      return ("dimension " + Twine(dim) + " of operand " + Twine(operand)).str();
    }
  };

  const Use *firstUse(AffineExpr expr) const {
    const Use *use = llvm::find_if(uses, [&](const Use &other) { return other.expr == expr; });
    return use == uses.end() ? nullptr : use;
  }

  void checkSameSize(const Use &use, const Use &first) {
    if (&use != &first)
      requireSameSize(checks, use.size, use.name(), first.size, first.name());
  }

  void checkReach(const Use &use) {
    Condition empty = isEmpty(checks, loopSizes);
    Anatomy anatomy(use.expr);
    if (!anatomy.isValid)
      return checks.requireOfOp(empty, "the index for " + use.name() +
                                           " is not affine, or its divisor is not positive");
    if (anatomy.weight > 1) {
      auto longest = static_cast<int64_t>(INT64_MAX / anatomy.weight);
      Condition fits = checks.boolean(true);
      for (unsigned loop : anatomy.loops)
        fits = fits & (loopSizes[loop] <= longest);
      checks.requireOfOp(empty | fits, "the index for " + use.name() + " overflows");
    }

    auto loops = llvm::map_to_vector(
        loopSizes, [&](Index size) { return Interval{checks.index(0), size - 1}; });
    auto [low, high] = intervalOf(checks, use.expr, loops);
    Condition inBounds = empty | ((low >= 0) & (high < use.size));
    if (anatomy.isExact || inBounds.isTrue())
      return requireInBounds(inBounds, use, select(low < 0, low, high));

    // The interval may be too wide. Where it does not fit, only trying each index can tell.
    auto branch = scf::IfOp::create(checks, inBounds.value, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard restore(checks);
    checks.setInsertionPointToStart(branch.elseBlock());
    checkEachIndex(use, anatomy.loops, loops);
  }

  void checkEachIndex(const Use &use, ArrayRef<unsigned> remaining, MutableArrayRef<Interval> at) {
    if (remaining.empty()) {
      Index index = intervalOf(checks, use.expr, at).low;
      return requireInBounds(within(index, use.size), use, index);
    }
    auto loop = scf::ForOp::create(checks, checks.index(0).value,
                                   loopSizes[remaining.front()].value, checks.index(1).value);
    checks.setInsertionPointToStart(loop.getBody());
    Index counter = checks.index(loop.getInductionVar());
    at[remaining.front()] = {counter, counter};
    checkEachIndex(use, remaining.drop_front(), at);
  }

  void requireInBounds(Condition inBounds, const Use &use, Index index) {
    checks.requireOfOp(inBounds, "index %d is out of bounds for " + use.name() + ", of size %d",
                       {index, use.size});
  }

  CheckBuilder &checks;
  SmallVector<Use> uses;
  SmallVector<Index> loopSizes;
  bool isComplete;
};

} // namespace

void checkIndexingMaps(CheckBuilder &checks, Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    IndexingMapChecker(checks, structured).run();
}

} // namespace rt::checks
