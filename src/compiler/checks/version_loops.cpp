// Takes bounds checks out of innermost loops, so that LLVM can vectorize them.
//
//   scf.for %i = %a to %b { rt.check %i + 1 < %n; ... }
//   ->  scf.if (%a + 1 < %n and %b < %n) { scf.for %i = %a to %b { ... } } else { the loop as it
//   was }
//
// A comparison of sums of the counter that holds in the first and the last iteration holds in all.
// Where it does not, the checked copy runs: it fails at the right index, after the right side
// effects, or not at all if the access was under a condition.
#include "compiler/checks/divisions.h"
#include "compiler/checks/passes.h"
#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// A loop this large gains too little for twice the code.
constexpr size_t kMostOpsToVersion = 1000;

/// How a value changes from one iteration to the next.
enum class Trend : uint8_t {
  Fixed,
  /// An integer: a multiple of the counter, plus something fixed.
  Linear,
  /// A boolean that holds on one unbroken run of iterations.
  Convex,
  Other,
};

bool isLinear(AffineMap map) {
  bool linear = map.getResult(0).isPureAffine();
  map.walkExprs([&](AffineExpr expr) {
    linear &= !isa<AffineBinaryOpExpr>(expr) || expr.getKind() == AffineExprKind::Add ||
              expr.getKind() == AffineExprKind::Mul;
  });
  return linear;
}

class LoopVersioner {
public:
  explicit LoopVersioner(scf::ForOp loop) : loop(loop), builder(loop.getLoc(), loop) {}

  void run() {
    SmallVector<ir::CheckOp> hoisted;
    loop.walk([&](ir::CheckOp check) {
      if (trendOf(check.getCondition()) == Trend::Convex)
        hoisted.push_back(check);
    });
    if (hoisted.empty())
      return;
    Value allHold = arith::ConstantOp::create(builder, builder.getBoolAttr(true));
    for (Value counter : sampledIterations()) {
      IRMapping iteration;
      iteration.map(loop.getInductionVar(), counter);
      for (ir::CheckOp check : hoisted)
        allHold =
            builder.createOrFold<arith::AndIOp>(evaluate(check.getCondition(), iteration), allHold);
    }

    auto branch = scf::IfOp::create(builder, loop.getResultTypes(), allHold,
                                    /*addThenBlock=*/true, /*addElseBlock=*/true);
    loop->replaceAllUsesWith(branch);
    builder.setInsertionPointToStart(branch.elseBlock());
    Operation *fallback = builder.clone(*loop);
    fallback->setAttr(kFallbackAttr, builder.getUnitAttr());
    scf::YieldOp::create(builder, fallback->getResults());
    builder.setInsertionPointToStart(branch.thenBlock());
    loop->moveBefore(scf::YieldOp::create(builder, loop.getResults()));
    for (ir::CheckOp check : hoisted)
      check.erase();
  }

private:
  /// The first and the last. The second shows a stride so large that the index wraps around.
  SmallVector<Value> sampledIterations() {
    Value first = loop.getLowerBound(), step = loop.getStep();
    Value one = arith::ConstantOp::create(builder, builder.getOneAttr(step.getType()));
    Value last = arith::SubIOp::create(builder, loop.getUpperBound(), one);
    if (!matchPattern(step, m_One())) {
      Value span = arith::SubIOp::create(builder, last, first);
      last = arith::SubIOp::create(builder, last, arith::RemUIOp::create(builder, span, step));
    }
    if (!isScaled)
      return {first, last};
    Value second = arith::AddIOp::create(builder, first, step);
    return {first, last, arith::MinSIOp::create(builder, second, last)};
  }

  Value evaluate(Value value, IRMapping &iteration) {
    if (!iteration.contains(value) && !loop.isDefinedOutsideOfLoop(value)) {
      for (Value operand : value.getDefiningOp()->getOperands())
        evaluate(operand, iteration);
      builder.clone(*value.getDefiningOp(), iteration);
    }
    return iteration.lookupOrDefault(value);
  }

  Trend trendOf(Value value) {
    if (loop.isDefinedOutsideOfLoop(value))
      return Trend::Fixed;
    if (!value.getDefiningOp())
      return value == loop.getInductionVar() ? Trend::Linear : Trend::Other;
    if (auto known = trends.find(value); known != trends.end())
      return known->second;
    Trend trend = trendOf(value.getDefiningOp());
    return trends[value] = trend;
  }

  Trend trendOf(Operation *op) {
    if (!isPure(op) || op->getNumRegions() != 0 || mayFailToDivide(op))
      return Trend::Other;
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return trendOf(x); });
    auto count = [&](Trend trend) { return static_cast<size_t>(llvm::count(operands, trend)); };
    if (count(Trend::Fixed) == operands.size())
      return Trend::Fixed;
    if (count(Trend::Other) != 0)
      return Trend::Other;
    if (count(Trend::Linear) != 0 && count(Trend::Convex) == 0)
      return trendOfArithmetic(op, count(Trend::Linear));
    bool staysConvex =
        isa<arith::AndIOp>(op) || (isa<arith::OrIOp>(op) && count(Trend::Fixed) == 1);
    return staysConvex && count(Trend::Linear) == 0 ? Trend::Convex : Trend::Other;
  }

  Trend trendOfArithmetic(Operation *op, size_t linearOperands) {
    if (auto comparison = dyn_cast<index::CmpOp>(op))
      return comparison.getPred() == index::IndexCmpPredicate::SLT ||
                     comparison.getPred() == index::IndexCmpPredicate::SLE ||
                     (comparison.getPred() == index::IndexCmpPredicate::ULT &&
                      trendOf(comparison.getRhs()) == Trend::Fixed)
                 ? Trend::Convex
                 : Trend::Other;
    // Narrower integers wrap around too soon.
    if (Type type = op->getResult(0).getType(); !type.isIndex() && !type.isInteger(64))
      return Trend::Other;
    if (isa<arith::AddIOp, arith::SubIOp, index::AddOp, index::SubOp, arith::IndexCastOp,
            arith::ExtSIOp, index::CastSOp>(op))
      return Trend::Linear;
    auto apply = dyn_cast<affine::AffineApplyOp>(op);
    if (apply ? !isLinear(apply.getMap())
              : !isa<arith::MulIOp, index::MulOp>(op) || linearOperands != 1)
      return Trend::Other;
    isScaled = true;
    return Trend::Linear;
  }

  scf::ForOp loop;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Trend> trends;
  bool isScaled = false;
};

bool isSmallAndInnermost(scf::ForOp loop) {
  size_t ops = 0;
  return !loop.getBody()
              ->walk<WalkOrder::PreOrder>([&](Operation *op) {
                bool stop = ++ops > kMostOpsToVersion || isa<LoopLikeOpInterface>(op);
                return stop ? WalkResult::interrupt() : WalkResult::advance();
              })
              .wasInterrupted();
}

struct VersionLoopsPass : PassWrapper<VersionLoopsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VersionLoopsPass)

  StringRef getArgument() const override { return "rt-version-loops"; }

  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (!loop.getUnsignedCmp() && isSmallAndInnermost(loop))
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      LoopVersioner(loop).run();
  }
};

} // namespace

std::unique_ptr<Pass> createVersionLoopsPass() { return std::make_unique<VersionLoopsPass>(); }

} // namespace rt::checks
