// Unrolls short loops that still hold a check, such as that of an indirect load.
//
//   scf.for %i = %a to %b { load, check, load }   ->   the body 8 times a step, then the rest
//
// LLVM unrolls only loops with one exit, and in so short a loop the lost unrolling costs far more
// than the check does.
#include "compiler/checks/passes.h"
#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace rt::checks {
namespace {

constexpr uint64_t kFactor = 8;
constexpr size_t kMostOps = 12;

bool isWorthUnrolling(scf::ForOp loop) {
  Block &body = *loop.getBody();
  std::optional<APInt> trips = loop.getStaticTripCount();
  return loop.getInductionVar().getType().isIndex() && !loop.getUnsignedCmp() &&
         isOneInteger(loop.getStep()) && (!trips || trips->uge(4 * kFactor)) &&
         !body.getOps<ir::CheckOp>().empty() &&
         llvm::none_of(body, [](Operation &op) { return op.getNumRegions() != 0; }) &&
         llvm::hasNItemsOrLess(body.begin(), body.end(), kMostOps,
                               [](Operation &op) { return !op.hasTrait<OpTrait::ConstantLike>(); });
}

struct UnrollCheckedLoopsPass : PassWrapper<UnrollCheckedLoopsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UnrollCheckedLoopsPass)

  StringRef getArgument() const override { return "rt-unroll-checked-loops"; }

  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (!loop->removeAttr(kFallbackAttr) && isWorthUnrolling(loop))
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops) {
      // Upstream's unrolling assumes that the upper bound is not below the lower one.
      OpBuilder builder(loop);
      loop.setUpperBound(builder.createOrFold<arith::MaxSIOp>(loop.getLoc(), loop.getUpperBound(),
                                                              loop.getLowerBound()));
      (void)loopUnrollByFactor(loop, kFactor);
    }
  }
};

} // namespace

std::unique_ptr<Pass> createUnrollCheckedLoopsPass() {
  return std::make_unique<UnrollCheckedLoopsPass>();
}

} // namespace rt::checks
