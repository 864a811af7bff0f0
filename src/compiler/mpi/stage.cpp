// Leaves no op of the mpi or the shard dialect.
//
//   %sum = shard.all_reduce %x on @grid grid_axes = [0]
//     ==>  %buffer = memref.alloc()
//          call @rt.shard.reduce(<place>, <group>, %x, %buffer, <f32>, <sum>)
//          %sum = bufferization.to_tensor %buffer
//
// Upstream's lowering fixes one MPI's ABI, ignores errors, and has few of the collectives.
#include "compiler/mpi/stage.h"

#include "compiler/import/passes.h"
#include "compiler/mpi/steps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Shard/IR/ShardOps.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt::spmd {
namespace {

bool isOf(Operation *op, StringRef dialect) {
  return op->getName().getDialectNamespace() == dialect;
}

bool holdsOp(ModuleOp module, function_ref<bool(Operation *)> matches) {
  return module
      .walk([&](Operation *op) {
        return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

bool concernsRanks(Operation *op) { return isOf(op, "mpi") || isOf(op, "shard"); }

LogicalResult lowerOpsOf(FunctionOpInterface function, Declarations &declarations) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (concernsRanks(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RankBuilder build(declarations, function.front());
  for (Operation *op : ops) {
    if (isa<shard::ShardingOp, shard::GetShardingOp>(op))
      continue;
    if (auto annotation = dyn_cast<shard::ShardOp>(op)) {
      annotation.getResult().replaceUsesWithIf(annotation.getSrc(), [](OpOperand &use) {
        return !isa<shard::GetShardingOp>(use.getOwner());
      });
      continue;
    }
    if (llvm::any_of(op->getOperandTypes(), sparse_tensor::getSparseTensorEncoding))
      return op->emitOpError("cannot exchange a sparse tensor");
    build.guard(op);
    const Replacement values = isOf(op, "mpi") ? lowerMpiOp(build, op) : lowerShardOp(build, op);
    if (failed(values))
      return failure();
    op->replaceAllUsesWith(*values);
  }
  return success();
}

/// Last to first, so that each op's users are gone.
LogicalResult eraseLoweredOps(ModuleOp module) {
  const WalkResult result = module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (!concernsRanks(op))
      return WalkResult::advance();
    if (!op->use_empty())
      return WalkResult(op->emitOpError("gives a sharding, which only shard ops can take"));
    op->erase();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult lowerRanksOf(ModuleOp module) {
  Declarations declarations(module);
  if (failed(partitionFunctions(module, declarations)))
    return failure();
  for (auto function : llvm::to_vector(module.getOps<FunctionOpInterface>()))
    if (failed(lowerOpsOf(function, declarations)))
      return failure();
  return success();
}

struct LowerRanksPass : PassWrapper<LowerRanksPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerRanksPass)
  StringRef getArgument() const override { return "rt-lower-ranks"; }

  void runOnOperation() override {
    ModuleOp top = getOperation();
    if (holdsOp(top, llvm::IsaPred<shard::ShardOp>) &&
        holdsOp(top, [](Operation *op) { return isOf(op, "tosa"); })) {
      OpPassManager toLinalg(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
      toLinalg.addPass(createImportDialectsPass());
      if (failed(runPipeline(toLinalg, top)))
        return signalPassFailure();
    }
    replaceMpiTypes(top);
    if (top.walk([](ModuleOp module) { return WalkResult(lowerRanksOf(module)); })
            .wasInterrupted() ||
        failed(eraseLoweredOps(top)))
      signalPassFailure();
  }
};

} // namespace
} // namespace rt::spmd

bool rt::needsMpiStage(ModuleOp module) { return spmd::holdsOp(module, spmd::concernsRanks); }

void rt::addMpiStage(OpPassManager &passes) {
  passes.addPass(std::make_unique<spmd::LowerRanksPass>());
}
